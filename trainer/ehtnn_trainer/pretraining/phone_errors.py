"""The phone error rate of greedy CTC decoding."""

from collections.abc import Iterable

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import greedy_phones


def phone_error_rate(logits: Iterable[Floats], phones: Iterable[Floats]) -> float:
    """Over rows of logits (frames, classes), and their phones padded with 0, which is also the blank."""
    errors = total = 0
    for scores, padded in zip(logits, phones, strict=True):
        wanted = padded[padded > 0]
        places = np.arange(len(wanted) + 1)
        costs = places
        for phone in greedy_phones(scores):
            costs = np.minimum(costs + 1, np.append(costs[0] + 1, costs[:-1] + (wanted != phone)))
            costs = np.minimum.accumulate(costs - places) + places
        errors, total = errors + int(costs[-1]), total + len(wanted)
    return errors / max(1, total)
