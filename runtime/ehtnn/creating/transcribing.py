"""The phones of a label, from its recordings alone, so that any language and any made-up word will do."""

from collections.abc import Sequence

import numpy as np

from ehtnn.creating.examples import Examples
from ehtnn.spotting.keyword_search import Lattice, costs_of, greedy_phones
from ehtnn.spotting.phrase_features import MOST_PHONES

_MOST_EXAMPLES, _MOST_TRIED = 80, 80
_PHONE_BONUS = 2.5  # CTC drops weak phones, and a longer phrase has fewer false accepts.
_LENGTH_BONUS, _SPELLING_BONUS = 0.3, 0.8  # For each phone. A spelling that fits is better than any guess.


def transcribe(examples: Examples, classes: int, spellings: Sequence[Sequence[int]] = ()) -> list[int]:
    """The sequence that fits all the examples best: the greedy decoding of one, or one of `spellings`."""
    alone = np.flatnonzero(~examples.is_preceded & ~examples.is_followed)[:_MOST_EXAMPLES]
    costs = np.ascontiguousarray(examples.costs(classes)[:, alone if len(alone) else slice(None)])
    costs[0] -= _PHONE_BONUS * (costs[1:].max(axis=0) > -3)
    costs = costs_of(costs.T).T.copy()
    spelt = [tuple(phones) for phones in spellings]

    def fit(phones: tuple[int, ...]) -> float:
        lattice = Lattice.of(costs, phones, from_start=True)
        scores = (lattice.arrivals[-1] - lattice.waited[-1]).max(axis=1) + lattice.waited[-1][:, -1]
        return float(scores.mean()) + len(phones) * (_LENGTH_BONUS + _SPELLING_BONUS * (phones in spelt))

    decoded = [
        phones
        for span in costs.transpose(1, 2, 0)[:_MOST_TRIED]
        if (phones := tuple(greedy_phones(span)[:MOST_PHONES]))
    ]
    fallback = (1 + int(costs[1:].max(axis=2).mean(axis=1).argmax()),)
    return [*max(dict.fromkeys([*spelt, *decoded, fallback]), key=fit)]
