"""Making models from text and a few recordings, with no training framework."""
