"""The phone error rate of greedy CTC decoding."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import greedy_phones


def phone_error_rate(logits: Iterable[Floats], phones: Iterable[Floats]) -> float:
    """Over rows of logits (frames, classes), and their phones padded with 0, which is also the blank."""
    errors = total = 0
    for scores, padded in zip(logits, phones, strict=True):
        wanted = padded[padded > 0]
        errors, total = errors + edit_distance(greedy_phones(scores), wanted), total + len(wanted)
    return errors / max(1, total)


def edit_distance(found: Iterable[object], wanted: ArrayLike) -> int:
    """The fewest insertions, deletions and substitutions between two sequences."""
    wanted = np.asarray(wanted)
    costs = places = np.arange(len(wanted) + 1)
    for phone in found:
        costs = np.minimum(costs + 1, np.append(costs[0] + 1, costs[:-1] + (wanted != phone)))
        costs = np.minimum.accumulate(costs - places) + places
    return int(costs[-1])
