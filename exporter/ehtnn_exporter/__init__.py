"""Keras nodes and a tree in, a checked bundle out. The entry point is `ehtnn_exporter.export`."""
