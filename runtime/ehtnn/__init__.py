"""Small, fast, offline audio classifiers. Start with `load`."""

from ehtnn.errors import AudioError, BundleError, DependencyError, EhtnnError, MicrophoneError, UsageError
from ehtnn.events import Event
from ehtnn.listener import Listener
from ehtnn.microphone import input_devices
from ehtnn.model import Model, load
from ehtnn.router import Prediction
from ehtnn.stream import Stream
from ehtnn.tree import SILENCE, UNKNOWN

__all__ = [
    "SILENCE",
    "UNKNOWN",
    "AudioError",
    "BundleError",
    "DependencyError",
    "EhtnnError",
    "Event",
    "Listener",
    "MicrophoneError",
    "Model",
    "Prediction",
    "Stream",
    "UsageError",
    "input_devices",
    "load",
]
