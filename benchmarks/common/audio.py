"""Audio in the form that every benchmark and every peer takes: 16 kHz, and 16-bit PCM in streams."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats

RATE = 16_000
CHUNK = 1_280  # 80 ms, which is openWakeWord's step.

Pcm = NDArray[np.int16]


def as_pcm(samples: Floats) -> Pcm:
    return np.rint(np.clip(samples, -1, 1) * 32_767).astype(np.int16)


def joined_files(folder: Path, most: int | None = None) -> Floats:
    """The first `most` audio files under a folder, end to end."""
    return np.concatenate([read_audio(file, RATE) for file in audio_files(folder)[:most]])
