"""Scoring a model on clips and on streams, and reporting the result."""
