"""The model bundle: its manifest, its reader and its self-test."""
