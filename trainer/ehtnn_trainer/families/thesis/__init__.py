"""The thesis's networks, and the square spectrograms that they read."""
