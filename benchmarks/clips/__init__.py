"""Accuracy on clips: under changes to the audio, and with several label columns."""
