"""What the keyword search would offer in stored rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.spotting.search import Lattice, peaks

_SAME_SPEECH_ROWS = 4


def best_peaks(costs: Floats, phones: Sequence[int], lowest: float) -> tuple[NDArray[Any], Floats]:
    """The rows and scores of peaks in `costs` (classes, spans, rows), best first, with one for each word."""
    scores = Lattice.of(costs, phones).arrivals[-1].ravel()
    ends = 1 + np.flatnonzero(peaks(scores, lowest))
    nearby = scores.take(ends[:, None] + np.arange(-_SAME_SPEECH_ROWS, _SAME_SPEECH_ROWS + 1), mode="clip")
    ends = ends[scores[ends] >= nearby.max(axis=1)]
    ends = ends[np.argsort(-scores[ends], kind="stable")]
    return ends, scores[ends]


def lowest_score(phones: Sequence[int]) -> float:
    """Nothing that matches worse than this is worth a node's time."""
    return -4.0 - 3.2 * len(phones)
