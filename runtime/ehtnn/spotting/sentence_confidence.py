"""Whether a sentence that the search found is what was said.

A grammar always has a nearest sentence, so four things must all hold: its phones fit, no other meaning
fits as well, and the near talker says nothing just before it, or just after.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BEFORE, AFTER = 20, 9
"""Frames of context."""
# For each of `measures`: a bias, then a weight for each value. `benchmarks/sentences/tuning.py` fits them.
WEIGHTS = ((-2.39, -2.63, -0.09, -2.4, 3.13), (-0.08, 1.28), (3.21, -0.99), (3.94, -2.93))
_ALLOWED_COST = 2.5  # For a phone, in the search for the worst span.
_CLEAR_MARGIN = 6.0
_NEAR_DB, _NEAR_SLOPE_DB = 4.0, 1.5
_SOFTEST_DB, _ABOVE_BACKGROUND_DB = 14.0, 7.0
_LAG = 5  # A phone's spike comes up to this many frames after its sound.


class Alignment(NamedTuple):
    """A sentence's best path. Each array has a value for every frame of the sentence and of its context."""

    costs: NDArray[np.float64]
    """Nats by which the path falls short of the frame's best phone."""
    speech: NDArray[np.float64]
    """The probability of a phone, in frames where the path has none."""
    levels: NDArray[np.float64]
    """Power, in dB."""
    starts: NDArray[np.intp]
    """The frames in which its phones start."""
    slots: list[slice]
    """For each slot that was spoken, a range of `starts`."""
    margin: float
    """The lead over any other intent or slot value, in nats."""


def measures(alignment: Alignment) -> list[list[float]]:
    """The values that each of the four tests weighs."""
    costs, speech, levels, starts, slots, margin = alignment
    first, stop = starts[0], starts[-1] + 1
    by_phone = np.diff(costs[:stop].cumsum()[starts], prepend=costs[:first].sum())
    excess = np.append(0, by_phone - _ALLOWED_COST).cumsum()
    worst_stretch = (excess - np.minimum.accumulate(excess)).max()
    worst_slot = max((by_phone[slot].sum() / (len(by_phone[slot]) + 2) for slot in slots), default=0.0)

    # Speech is the near talker's if it is about as loud as the sentence. Where what follows the sentence is
    # quiet there is no television to allow for, and so a softer word before it counts too.
    recent = np.lib.stride_tricks.sliding_window_view(np.pad(levels, (_LAG, 0), "edge"), _LAG + 1).max(axis=1)
    own, after = np.percentile(recent[first:stop], 70), slice(stop, stop + AFTER)
    background = levels[after][2:].max(initial=-np.inf)
    least = np.clip(background + _ABOVE_BACKGROUND_DB, own - _SOFTEST_DB, own - _NEAR_DB)
    before = slice(max(0, first - BEFORE), first)
    return [
        [by_phone.mean(), worst_stretch, worst_slot, np.log(len(starts))],
        [min(margin, _CLEAR_MARGIN)],
        [float(speech[before] @ _sigmoid((recent[before] - least) / _NEAR_SLOPE_DB))],
        [float(speech[after] @ _sigmoid((recent[after] - own + _NEAR_DB) / _NEAR_SLOPE_DB))],
    ]


def confidence_of(alignment: Alignment) -> float:
    """From 0 to 1."""
    tests = zip(WEIGHTS, measures(alignment), strict=True)
    return float(_sigmoid(np.array([np.dot(weights, [1, *values]) for weights, values in tests])).prod())


def _sigmoid(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    return 0.5 + 0.5 * np.tanh(logits / 2)
