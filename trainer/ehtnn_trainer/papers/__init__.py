"""The papers' own systems, and the comparisons with them."""
