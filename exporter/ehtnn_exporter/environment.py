"""Getting ready for Keras, which only the `train` extra installs."""

import os
from importlib.util import find_spec

from ehtnn.errors import missing_extra


def require_keras(purpose: str) -> None:
    """Call this before Keras is first imported."""
    if not find_spec("keras") or not find_spec(os.environ.get("KERAS_BACKEND", "tensorflow")):
        raise missing_extra("train", purpose)
    # On networks this small oneDNN trains no faster, and makes a call on one clip twenty times slower.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
