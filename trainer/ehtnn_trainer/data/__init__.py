"""From a corpus on disk to a dataset that is ready to train on."""
