"""False candidates: what the keyword search offers in stored rows, and how often they score how high."""

from collections.abc import Sequence
from math import exp, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import Lattice, peaks

_SAME_SPEECH_ROWS = 4
_TAIL_COUNT = 24
_NARROWEST = 0.2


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


class Tail(NamedTuple):
    """An exponential fitted to the highest scores of negatives: `rate` of them an hour are above `start`.

    The rates that users want are too low to count in the hours of negatives that can ship.
    """

    start: float
    scale: float
    rate: float

    @staticmethod
    def of(scores: Floats, hours: float) -> "Tail":
        top = np.sort(scores)[::-1][: _TAIL_COUNT + 1]
        if len(top) < 2:
            return Tail(-20.0, 1.0, 1 / hours)
        return Tail(
            float(top[-1]), max(_NARROWEST, float((top[:-1] - top[-1]).mean())), (len(top) - 1) / hours
        )

    def threshold(self, rate: float) -> float:
        return self.start + self.scale * log(self.rate / rate)

    def rate_at(self, threshold: float) -> float:
        return self.rate * exp(min((self.start - threshold) / self.scale, 5))


def common_threshold(tails: Sequence[Tail], rate: float) -> float:
    """The score at which all the tails together give `rate` an hour."""
    low, high = -100.0, 100.0
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if sum(tail.rate_at(middle) for tail in tails) > rate else (low, middle)
    return high
