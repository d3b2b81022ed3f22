"""The `accents` model: its cross-validated recall, and what it takes for speech."""
