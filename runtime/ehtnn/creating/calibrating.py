"""Thresholds for a rate of false accepts, which is usually too low to count in the negatives that ship."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats

_TAIL_COUNT = 24
_NARROWEST = 0.2


class Tail(NamedTuple):
    """An exponential fitted to the highest scores of negatives: `rate` of them an hour are above `start`."""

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
