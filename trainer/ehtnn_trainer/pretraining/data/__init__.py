"""From transcribed speech to batches of augmented rows."""
