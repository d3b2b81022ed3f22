"""Getting ready for Keras, which only the `train` extra installs."""

import os
import platform
from importlib.util import find_spec

from ehtnn.errors import missing_extra


def require_keras(purpose: str) -> None:
    """Call this before Keras is first imported."""
    if not find_spec("keras") or not find_spec(os.environ.get("KERAS_BACKEND", "tensorflow")):
        raise missing_extra("train", purpose)
    # TensorFlow leaves oneDNN off on many processors where it speeds up these small convolutions.
    if platform.machine() in ("x86_64", "AMD64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
