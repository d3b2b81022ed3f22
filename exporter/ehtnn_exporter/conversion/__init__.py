"""One Keras network to one file: the converters, their int8 calibration, and the check of the result."""
