"""The shipped streaming trunk as an encoder of one layer. It needs no download, and no cache."""

from collections.abc import Iterable, Sequence

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.model import shipped_trunk
from ehtnn_exporter.progress import progress

_CENTRES = np.array([[0.0], [0.5], [1.0]], np.float32)


def trunk_embeddings(clips: Iterable[Sequence[Floats]], count: int) -> np.ndarray:
    """As `Embedder` gives them: the mean over each clip's windows, shaped (clips, 1, width)."""
    each = progress(clips, "Encoding", total=count, unit="clip")
    return np.array([np.mean([*map(_pooled, windows)], axis=0) for windows in each], np.float16)[:, None]


def _pooled(window: Floats) -> Floats:
    """The phones and features of the start, the middle and the end of what is said."""
    trunk = shipped_trunk()
    rows = trunk.clip_rows(window)
    phones = np.exp(rows[:, 1 : trunk.classes])
    mass = phones.sum(axis=1)
    position = (np.cumsum(mass) - mass / 2) / (mass.sum() + 1e-6)
    weights = np.maximum(0, 1 - 2 * np.abs(position - _CENTRES))
    features = (weights * mass) @ rows[:, trunk.classes + 1 :] / ((weights @ mass)[:, None] + 0.5)
    return np.concatenate([np.sqrt(weights @ phones), features], axis=1).ravel()
