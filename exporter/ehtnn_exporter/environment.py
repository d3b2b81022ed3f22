"""Getting ready for Keras, which only the `train` extra installs."""

import os
from importlib.util import find_spec

from ehtnn.errors import missing_extra


def require_keras(purpose: str, *, large_networks: bool = False) -> None:
    """Call this before Keras is first imported."""
    if not find_spec("keras") or not find_spec(os.environ.get("KERAS_BACKEND", "tensorflow")):
        raise missing_extra("train", purpose)
    # oneDNN trains the thesis's CNNs nearly three times as fast. Ours it trains no faster, and it makes
    # a call on one clip twenty times slower.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(large_networks)))
