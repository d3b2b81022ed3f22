"""The first step of a stream, which offers spans of audio to the tree. `base` has the interface."""
