"""Timing calls fairly: in turns, so that a busy moment or a hot processor slows them all alike."""

import gc
from collections.abc import Callable, Hashable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)

_TURN_SECONDS = 0.002
_FEWEST_TURNS, _BLOCKS = 3, 10
_STUDENT_T = {3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26}
"""At 95%, by the number of blocks."""


class Spread(NamedTuple):
    """In microseconds."""

    median: float
    p95: float
    p99: float

    @staticmethod
    def of(times: Sequence[float] | np.ndarray) -> "Spread":
        return Spread(*np.percentile(times, [50, 95, 99]).round(1).tolist())


class Slope(NamedTuple):
    """Microseconds a level, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def time_in_turns(calls: Mapping[Key, Callable[[], object]], seconds: float) -> dict[Key, np.ndarray]:
    """The microseconds of each single call, in the order in which they were made."""
    times: dict[Key, list[float]] = {key: [] for key in calls}
    for call in calls.values():
        call()
    turns, end, collects = 0, perf_counter() + seconds, gc.isenabled()
    gc.disable()
    try:
        while turns < _FEWEST_TURNS or perf_counter() < end:
            turns += 1
            for key, call in calls.items():
                now = perf_counter()
                turn_ends = now + _TURN_SECONDS
                while now < turn_ends:
                    began = perf_counter()
                    call()
                    now = perf_counter()
                    times[key].append(now - began)
    finally:
        if collects:
            gc.enable()
    return {key: 1e6 * np.array(each) for key, each in times.items()}


def slope(depths: Sequence[int], times: Sequence[np.ndarray]) -> Slope | None:
    """A line is fitted to the medians of each tenth of the run, and the interval is over those lines."""
    if len(set(depths)) < 2:
        return None
    blocks = min(_BLOCKS, *map(len, times))
    medians = np.array([[np.median(block) for block in np.array_split(each, blocks)] for each in times])
    slopes = np.polyfit(depths, medians, 1)[0]
    mean, reach = slopes.mean(), _STUDENT_T[blocks] * slopes.std(ddof=1) / np.sqrt(blocks)
    return Slope(*(round(float(x), 2) for x in (mean, mean - reach, mean + reach)))
