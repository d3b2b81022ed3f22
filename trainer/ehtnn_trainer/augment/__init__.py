"""Data augmentation, and synthetic negatives and scenes."""
