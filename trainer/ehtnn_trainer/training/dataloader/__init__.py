"""The data loader: augmented batches, made ahead of the device."""
