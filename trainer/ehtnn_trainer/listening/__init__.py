"""What a model needs to be left listening: negatives, thresholds, and scores as a stream."""
