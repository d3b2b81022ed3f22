"""Forced alignment: where each word of a transcript lies, from the trunk's posteriors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import costs_of
from ehtnn.spotting.trunk import STRIDE, Trunk

_TAIL_FRAMES = 48
_DELAY_FRAMES = 19  # From the start of a phone to its spike.
_LONGEST_LAST_PHONE = 24
_SNAP_FRAMES = 4


class Aligned(NamedTuple):
    start: float
    """In seconds."""
    end: float
    score: float
    """The mean log odds of its phones against the trunk's own choices. It is 0 where they agree."""


def align_words(trunk: Trunk, samples: Floats, words: Sequence[Sequence[int]]) -> list[Aligned]:
    """A span for each of the `words`, given as phone numbers; or none, if they cannot fit in the audio."""
    frames, phones = trunk.frontend(samples), [phone for word in words for phone in word]
    if not 0 < STRIDE * len(phones) < len(frames):
        return []
    # A causal network gives its last phones only after more audio.
    tail = np.tile(np.percentile(frames, 5, axis=0).astype(np.float32), (_TAIL_FRAMES, 1))
    costs = costs_of(trunk.rows(np.concatenate([frames, tail]))[:, : trunk.classes])
    rows, level = _viterbi(costs, phones), np.log(np.exp(frames).sum(axis=1))
    spikes = STRIDE * rows - _DELAY_FRAMES
    seconds, stops = trunk.row_seconds / STRIDE, np.cumsum([len(word) for word in words]).tolist()
    found = []
    for first, stop in zip([0, *stops], stops, strict=False):
        end = min([spikes[stop - 1] + _LONGEST_LAST_PHONE, *spikes[stop : stop + 1]])
        score = float(costs[rows[first:stop], phones[first:stop]].mean())
        found.append(Aligned(seconds * _dip(level, spikes[first]), seconds * (_dip(level, end) + 1), score))
    return found


def _viterbi(costs: Floats, phones: Sequence[int]) -> np.ndarray:
    """The row at which each phone is first given. Until the next, rows hold it or the blank."""
    arrivals = costs[:, phones].T
    waited = np.cumsum(np.maximum(arrivals, costs[:, 0]), axis=1)
    best, leaving = np.cumsum(costs[:, 0]) - costs[:, 0], np.empty_like(arrivals)
    for at in range(len(phones)):
        leaving[at] = best + arrivals[at] - waited[at]
        best = np.append(-np.inf, (np.maximum.accumulate(leaving[at]) + waited[at])[:-1])
    rows = [len(costs)]
    for scores in leaving[::-1]:
        rows.append(int(scores[: rows[-1]].argmax()))
    return np.array(rows[:0:-1])


def _dip(level: Floats, frame: int) -> int:
    """The quietest frame nearby."""
    first = min(max(0, frame - _SNAP_FRAMES), len(level) - 1)
    return first + int(level[first : first + 2 * _SNAP_FRAMES + 1].argmin())
