"""Sentences: accuracy and refusals, and the fit of their confidence."""
