"""From a clip to a prediction: windows, engines, stages and routing."""
