"""The family for sounds: a small CNN that labels a sliding window."""
