"""Names that the command line needs before TensorFlow is imported."""

FORMATS = ("tflite", "onnx")
PRECISIONS = ("int8", "float32")
FLOAT_FOLDER = "float"
"""Where a run keeps its Keras networks."""
BUNDLE_FILES = r"manifest\.json|stage\d+\.(tflite|onnx)"
FLOAT_FILES = r"manifest\.json|stage\d+\.keras|check-clips\.npz|skipped\.txt|run\.json"
