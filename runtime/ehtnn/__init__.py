"""Small, fast, offline audio classifiers. Start with `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ehtnn.errors import (
    AudioError,
    BundleError,
    DataError,
    DependencyError,
    EhtnnError,
    MicrophoneError,
    UsageError,
)

if TYPE_CHECKING:
    from ehtnn.audio.microphone import input_devices
    from ehtnn.creating.create import create
    from ehtnn.inference.router import Prediction
    from ehtnn.model import Model, load
    from ehtnn.streaming.events import Event
    from ehtnn.streaming.listener import Listener
    from ehtnn.streaming.stream import Stream
    from ehtnn.tree import SILENCE, UNKNOWN

__all__ = [
    "SILENCE",
    "UNKNOWN",
    "AudioError",
    "BundleError",
    "DataError",
    "DependencyError",
    "EhtnnError",
    "Event",
    "Listener",
    "MicrophoneError",
    "Model",
    "Prediction",
    "Stream",
    "UsageError",
    "create",
    "input_devices",
    "load",
]


def __getattr__(name: str) -> Any:
    """Imports wait for their first use, so that the command can set up the process before NumPy starts."""
    homes: tuple[str, ...] = (
        "tree",
        "inference.router",
        "model",
        "streaming.events",
        "streaming.stream",
        "audio.microphone",
        "streaming.listener",
    )
    homes = ("creating.create",) if name == "create" else homes
    for home in homes if name in __all__ else ():
        if hasattr(module := import_module(f"ehtnn.{home}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'ehtnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
