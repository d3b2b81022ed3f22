"""Names that the command line needs before TensorFlow is imported."""

FORMATS = ("tflite", "onnx")
INT8, INT8_WEIGHTS, FLOAT32 = "int8", "int8-weights", "float32"
PRECISIONS = (INT8, FLOAT32)
FLOAT_FOLDER = "float"
"""Where a run keeps its record, and its Keras networks if it has any."""
BUNDLE_FOLDER = "model"
FLOAT_FILES = (
    r"manifest\.json|stage\d+\.keras|(stage\d+|trunk)\.(tflite|onnx)|check-clips\.npz|skipped\.txt|run\.json"
)
