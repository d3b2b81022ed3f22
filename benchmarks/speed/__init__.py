"""Time and memory: of one clip beside DS-CNN, of each interface, and at the stated limits."""
