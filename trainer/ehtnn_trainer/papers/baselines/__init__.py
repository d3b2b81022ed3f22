"""The papers' systems that are no neural networks. They serve comparisons, and make no bundle."""
