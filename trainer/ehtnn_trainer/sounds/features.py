"""Mel power as one byte a cell, for the user's recordings and for the speech and music that ehtnn ships."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import ehtnn_models
from ehtnn.audio.samples import Floats

Codes = NDArray[np.uint8]
"""Half-decibels above the front end's floor, with bands on the last axis. Zero is no power."""

NEGATIVES = Path(ehtnn_models.__file__).parent / "negatives" / "spectrograms.npz"
CHUNK_FRAMES = 96
_FLOOR_DB, _CODES_A_DB = -80, 2
_POWERS = np.append(0, 10 ** ((_FLOOR_DB + np.arange(1, 256) / _CODES_A_DB) / 10)).astype(np.float32)
_SHIPPED_STEP, _SHIPPED_STEPS = 5, 24  # 2.5 dB, over the top 60 dB of a chunk.
_SHIPPED_BASE = 80


class Negatives(NamedTuple):
    """Each is shaped (chunks, CHUNK_FRAMES, bands)."""

    speech: Codes
    """In random order, each chunk from a recording of its own."""
    hard: Codes
    """The clicks, breaths and cries in recordings of speech that passed for sounds."""
    music: Codes


def encode(power: Floats) -> Codes:
    decibels = 10 * np.log10(np.maximum(power, 1e-20))
    return np.clip(np.rint((decibels - _FLOOR_DB) * _CODES_A_DB), 0, 255).astype(np.uint8)


def decode(codes: Codes) -> Floats:
    return _POWERS.take(codes)


def save_negatives(negatives: Negatives) -> None:
    """Only a chunk's shape is kept, and not its level."""
    packed = {}
    for kind, codes in negatives._asdict().items():
        below_peak = codes.max(axis=(1, 2), keepdims=True) - codes
        steps = np.maximum(0, _SHIPPED_STEPS - np.rint(below_peak / _SHIPPED_STEP)).astype(np.int8)
        packed[kind] = np.diff(steps, prepend=np.int8(0))  # Neighbouring bands are alike.
    np.savez_compressed(NEGATIVES, allow_pickle=False, **packed)


def load_negatives() -> Negatives:
    with np.load(NEGATIVES) as stored:
        kinds = [np.cumsum(stored[kind], axis=-1).astype(np.uint8) for kind in Negatives._fields]
    return Negatives(*((_SHIPPED_BASE + _SHIPPED_STEP * steps) * (steps > 0) for steps in kinds))
