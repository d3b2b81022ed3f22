"""The phones of a label, from its recordings alone, so that any language and any made-up word will do."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.creating.fitting.examples import Examples
from ehtnn.spotting.keyword_search import Lattice, costs_of, greedy_phones
from ehtnn.spotting.phrase_features import MOST_PHONES

Phones = tuple[int, ...]

_MOST_PRONUNCIATIONS = 3
_LEAST_GAIN, _LEAST_SHARE = 4.0, 0.35  # One spoilt recording of three or more must not add a pronunciation.
_MOST_EXAMPLES, _MOST_TRIED = 80, 80
_PHONE_BONUS = 2.5  # CTC drops weak phones, and a longer phrase has fewer false accepts.
_LENGTH_BONUS, _SPELLING_BONUS = 0.3, 0.8  # For each phone. A spelling that fits is better than any guess.


def transcribe(
    examples: Examples, classes: int, spellings: Sequence[Phones] = (), known: Sequence[Phones] = ()
) -> list[Phones]:
    """The `known` pronunciations, or else the one that fits the examples best, and then any that they need.

    The candidates are `spellings` and the examples' greedy decodings. Speakers may say a word so differently
    that no one sequence finds them all.
    """
    alone = np.flatnonzero(~examples.is_preceded & ~examples.is_followed)[:_MOST_EXAMPLES]
    costs = np.ascontiguousarray(examples.costs(classes)[:, alone if len(alone) else slice(None)])
    costs[0] -= _PHONE_BONUS * (costs[1:].max(axis=0) > -3)
    costs = costs_of(costs.T).T.copy()

    @cache
    def fits(phones: Phones) -> Floats:
        lattice = Lattice.of(costs, phones, from_start=True)
        scores = (lattice.arrivals[-1] - lattice.waited[-1]).max(axis=1) + lattice.waited[-1][:, -1]
        return scores + len(phones) * (_LENGTH_BONUS + _SPELLING_BONUS * (phones in spellings))

    def covered(chosen: Sequence[Phones]) -> Floats:
        return np.max([*map(fits, chosen)], axis=0)

    decoded = [
        phones
        for span in costs.transpose(1, 2, 0)[:_MOST_TRIED]
        if (phones := tuple(greedy_phones(span)[:MOST_PHONES]))
    ]
    fallback = (1 + int(costs[1:].max(axis=2).mean(axis=1).argmax()),)
    chosen = [*known]
    while len(chosen) < _MOST_PRONUNCIATIONS:
        best = max([*spellings, *decoded, fallback], key=lambda phones: covered([*chosen, phones]).mean())
        if chosen and np.mean(fits(best) > covered(chosen) + _LEAST_GAIN) < _LEAST_SHARE:
            break
        chosen.append(best)
    return chosen
