"""The HTML page that `train`, `evaluate` and `compare` write."""
