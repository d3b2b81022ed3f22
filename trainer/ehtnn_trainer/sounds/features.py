"""Mel power as one byte a cell, for the user's recordings and for the speech and music that ehtnn ships."""

from pathlib import Path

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


def encode(power: Floats) -> Codes:
    decibels = 10 * np.log10(np.maximum(power, 1e-20))
    return np.clip(np.rint((decibels - _FLOOR_DB) * _CODES_A_DB), 0, 255).astype(np.uint8)


def decode(codes: Codes) -> Floats:
    return _POWERS.take(codes)


def save_negatives(**kinds: Codes) -> None:
    """Each kind is shaped (chunks, CHUNK_FRAMES, bands). Only a chunk's shape is kept, and not its level."""
    packed = {}
    for kind, codes in kinds.items():
        below_peak = codes.max(axis=(1, 2), keepdims=True) - codes
        steps = np.maximum(0, _SHIPPED_STEPS - np.rint(below_peak / _SHIPPED_STEP)).astype(np.int8)
        packed[kind] = np.diff(steps, prepend=np.int8(0))  # Neighbouring bands are alike.
    np.savez_compressed(NEGATIVES, allow_pickle=False, **packed)


def load_negatives(kind: str) -> Codes:
    """The chunks of "speech" or "music", in random order, each from a recording of its own."""
    with np.load(NEGATIVES) as stored:
        steps = np.cumsum(stored[kind], axis=-1, dtype=np.int8).astype(np.uint8)
    return np.where(steps > 0, _SHIPPED_BASE + _SHIPPED_STEP * steps, 0).astype(np.uint8)
