"""A reader for each layout of a corpus."""
