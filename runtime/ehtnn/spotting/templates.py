"""Scoring a clip's whole utterance against each recorded label, with no alignment to phones.

A word of another language decodes to other phones from each speaker, so its phrase often aligns badly.
The trunk's features, pooled along the utterance, vary far less.
"""

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.spotting.phrase_features import recent_peaks

_KNOTS = 5
_FAINT, _LOUD = -6.0, -2.0  # Log power against the peak, between which a row starts to count.
_LOWEST_POSTERIOR = -7.0


def template_size(columns: int) -> int:
    return _KNOTS * (columns - 2) + 2


def pooled(rows: Floats, classes: int) -> Floats:
    """From the trunk's rows (spans, rows, columns), the vectors (spans, size) that a template weighs."""
    level, spoken = rows[:, :, classes], np.maximum(1 - np.exp(rows[:, :, 0]), 0)
    recent = recent_peaks(level)
    loudness = np.clip((recent - level.max(axis=1, keepdims=True) - _FAINT) / (_LOUD - _FAINT), 0, 1)
    mass = np.sqrt(spoken) * loudness + 1e-4
    total = mass.sum(axis=1, keepdims=True)
    progress = (np.cumsum(mass, axis=1) - mass / 2) / total * (_KNOTS - 1)
    shares = np.maximum(0, 1 - np.abs(progress[:, None] - np.arange(_KNOTS)[:, None])) * mass[:, None]
    shares /= shares.sum(axis=2, keepdims=True) + 1e-6
    phones = np.maximum(rows[:, :, 1:classes] - np.log(spoken + 1e-4)[..., None], _LOWEST_POSTERIOR) / 2
    knots = shares @ np.concatenate([phones, rows[:, :, classes + 1 :]], axis=2)
    parts = [knots.reshape(len(rows), -1), 2 * np.log(total), np.ones_like(total)]
    return np.concatenate(parts, axis=1, dtype=np.float32)
