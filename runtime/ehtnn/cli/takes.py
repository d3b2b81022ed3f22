"""Writing audio into a folder for each label, as `ehtnn train` reads it."""

import io
import logging
import time
from itertools import count
from pathlib import Path

import numpy as np
import soundfile

from ehtnn.audio.label_folders import folder_name
from ehtnn.audio.samples import Floats
from ehtnn.streaming.events import Event
from ehtnn.writing import write_bytes

_HEADER_BYTES = 44

log = logging.getLogger(__name__)


def write_take(root: Path, label: str, stem: str, samples: Floats, sample_rate: int) -> Path:
    """Under the first free number, so that nothing is replaced. Only its owner can open a new `root`."""
    root.mkdir(0o700, parents=True, exist_ok=True)
    (folder := root / folder_name(label)).mkdir(exist_ok=True)
    path = next(path for number in count() if not (path := folder / f"{stem}_{number}.wav").exists())
    write_bytes(path, wav_bytes(samples, sample_rate))
    return path


def wav_bytes(samples: Floats, sample_rate: int) -> bytes:
    soundfile.write(content := io.BytesIO(), np.clip(samples, -1, 1), sample_rate, "PCM_16", format="WAV")
    return content.getvalue()


class EventSaver:
    """It stops when the folder reaches its cap, and never deletes anything."""

    def __init__(self, root: Path, most_bytes: int, sample_rate: int) -> None:
        root.mkdir(0o700, parents=True, exist_ok=True)
        self._root, self._rate, self._stopped = root, sample_rate, False
        self._room = most_bytes - sum(path.stat().st_size for path in root.rglob("*") if path.is_file())

    def __call__(self, event: Event) -> None:
        if self._stopped:
            return
        self._room -= _HEADER_BYTES + 2 * len(event.samples)
        try:
            if self._room < 0:
                raise OSError("it has reached its cap")
            write_take(self._root, event.label, time.strftime("%Y-%m-%d-%H%M%S"), event.samples, self._rate)
        except OSError as error:  # A full disk must not stop the listening.
            log.warning("No more audio is saved in %s: %s.", self._root, error.strerror or error)
            self._stopped = True
