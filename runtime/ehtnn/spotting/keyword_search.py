"""CTC keyword search: the Viterbi score of a phrase's phones, against the best unconstrained path.

A score is 0 where the phrase is the best path, and falls by the log odds of each frame that disagrees.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats

LOWEST_COST = -10.0
_WAIT_COST = np.float32(-0.1)  # For each frame between phones, so that half a phrase is soon forgotten.
_NEVER = np.float32(-1e4)


def costs_of(posteriors: Floats) -> Floats:
    """Log posteriors (..., classes) relative to each frame's best."""
    return np.maximum(posteriors - posteriors.max(axis=-1, keepdims=True), np.float32(LOWEST_COST))


def greedy_phones(scores: Floats) -> list[int]:
    """Greedy CTC decoding of (frames, classes): each frame's best, without repeats and blanks."""
    best = scores.argmax(axis=1)
    return best[(best > 0) & (np.diff(best, prepend=0) != 0)].tolist()


class KeywordSearch:
    """Every phrase at once, frame by frame. A state is "this many phones have been said"."""

    def __init__(self, phrases: Sequence[Sequence[int]]) -> None:
        self._classes = np.array([item for phones in phrases for item in (0, *phones)], np.intp)
        self.ends = np.cumsum([len(phones) + 1 for phones in phrases], dtype=np.intp) - 1
        """Each phrase's last state."""
        is_start = self._classes == 0
        self._first_scores = np.where(is_start, 0, _NEVER).astype(np.float32)
        self._barred = np.where(is_start, _NEVER, 0).astype(np.float32)
        self._waits = (~is_start).astype(np.float32)

    def new_scores(self) -> Floats:
        return self._first_scores.copy()

    def advance(self, posteriors: Floats, scores: Floats) -> Floats:
        """Update the states' `scores`. Returns (frames, phrases): the score of ending at each frame."""
        costs = costs_of(posteriors)
        arriving = costs.take(self._classes, axis=1)
        staying = (np.maximum(arriving, costs[:, :1]) + _WAIT_COST) * self._waits
        arriving += self._barred
        before, after, add, maximum = scores[:-1], scores[1:], np.add, np.maximum
        for arrive, stay in zip(arriving[:, 1:], staying[:, 1:], strict=True):
            add(arrive, before, arrive)
            add(after, stay, after)
            maximum(after, arrive, out=after)
        return arriving.take(self.ends, axis=1)


class Lattice(NamedTuple):
    """The same search for one phrase over whole spans. Arrays are (phones, spans, frames)."""

    arrivals: Floats
    """The best score with which each phone is said at each frame. The last phone's is the phrase's."""
    waited: Floats
    """The running sum of the cost of staying in each phone."""

    @staticmethod
    def of(costs: Floats, phones: Sequence[int], *, from_start: bool = False) -> "Lattice":
        """`costs` is (classes, spans, frames). With `from_start`, only blanks may come before the phrase."""
        arrivals = costs[list(phones)]
        waited = np.cumsum(np.maximum(arrivals, costs[0]) + _WAIT_COST, axis=-1)
        if from_start:
            arrivals[0, :, 1:] += np.cumsum(costs[0, :, :-1], axis=-1)
        arrivals[1:, :, 0] = _NEVER
        for at in range(len(phones) - 1):
            best = np.maximum.accumulate(arrivals[at] - waited[at], axis=-1) + waited[at]
            arrivals[at + 1, :, 1:] += best[:, :-1]
        return Lattice(arrivals, waited)

    def alignment(self) -> NDArray[Any]:
        """The frame of each phone, (phones, spans), on the best path that ends at the last frame."""
        count, spans, length = self.arrivals.shape
        frames, places = np.full((count, spans), length - 1), np.arange(length)
        leaving = self.arrivals - self.waited
        for at in range(count - 2, -1, -1):
            frames[at] = np.where(places < frames[at + 1, :, None], leaving[at], -np.inf).argmax(axis=1)
        return frames


def peaks(scores: Floats, floor: Any) -> NDArray[np.bool_]:
    """Which of `scores[1:-1]` reach `floor` and are local maxima along the first axis, which is time."""
    middle = scores[1:-1]
    return (middle >= floor) & (middle >= scores[:-2]) & (middle > scores[2:])
