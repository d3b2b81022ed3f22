"""Getting ready for Keras, which only the `train` extra installs."""

import os
from importlib.util import find_spec

from ehtnn.errors import DependencyError, is_intel_mac, missing_extra


def require_keras(purpose: str, *, large_networks: bool = False) -> None:
    """Call this before Keras is first imported."""
    if not find_spec("keras") or not find_spec(os.environ.get("KERAS_BACKEND", "tensorflow")):
        if is_intel_mac():
            raise DependencyError(
                f"{purpose} needs TensorFlow, which has no current wheel for an Intel Mac. "
                "Use `ehtnn create`, or do this on another machine and copy the bundle."
            )
        raise missing_extra("train", purpose)
    # oneDNN trains the thesis's CNNs nearly three times as fast. Ours it trains no faster, and it makes
    # a call on one clip twenty times slower.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(large_networks)))
