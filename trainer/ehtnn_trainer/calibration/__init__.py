"""Temperatures and detection thresholds, set on held-out data."""
