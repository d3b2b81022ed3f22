"""Small, fast, offline audio classifiers. Start with `load`."""

from ehtnn.errors import AudioError, BundleError, DependencyError, EhtnnError, MicrophoneError, UsageError
from ehtnn.model import Model, load
from ehtnn.router import Prediction
from ehtnn.stream import Event, Stream
from ehtnn.tree import SILENCE, UNKNOWN

__all__ = [
    "SILENCE",
    "UNKNOWN",
    "AudioError",
    "BundleError",
    "DependencyError",
    "EhtnnError",
    "Event",
    "MicrophoneError",
    "Model",
    "Prediction",
    "Stream",
    "UsageError",
    "load",
]
