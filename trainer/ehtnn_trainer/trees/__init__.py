"""Building, searching, measuring and drawing trees. None of it needs Keras."""
