"""The phones of a label, from its recordings alone, so that any language and any made-up word will do."""

from collections.abc import Sequence

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.creating.examples import Examples
from ehtnn.spotting.evidence import MOST_PHONES
from ehtnn.spotting.search import Lattice, costs_of

_MOST_EXAMPLES, _MOST_TRIED = 80, 40
_PHONE_BONUS = 1.2  # CTC drops weak phones, and a longer phrase has fewer false accepts.
_SPELLING_BONUS = 1.0
_MOST_EDITS = 4


def transcribe(examples: Examples, classes: int, spellings: Sequence[Sequence[int]] = ()) -> list[int]:
    """The sequence that fits all the examples best: one of their own or of `spellings`, or an edit of it."""
    alone = np.flatnonzero(~examples.is_preceded & ~examples.is_followed)[:_MOST_EXAMPLES]
    costs = np.ascontiguousarray(examples.costs(classes)[:, alone if len(alone) else slice(None)])
    costs[0] -= _PHONE_BONUS * (costs[1:].max(axis=0) > -3)
    costs = costs_of(costs.T).T.copy()
    spelt = [tuple(phones) for phones in spellings]

    def fit(phones: tuple[int, ...]) -> float:
        lattice = Lattice.of(costs, phones, from_start=True)
        scores = (lattice.arrivals[-1] - lattice.waited[-1]).max(axis=1) + lattice.waited[-1][:, -1]
        return float(scores.mean()) + 0.3 * len(phones) + _SPELLING_BONUS * (phones in spelt)

    decoded = [phones for span in costs.transpose(1, 2, 0)[:_MOST_TRIED] if (phones := _greedy(span))]
    fallback = (1 + int(costs[1:].max(axis=2).mean(axis=1).argmax()),)
    best = max(dict.fromkeys([*spelt, *decoded, fallback]), key=fit)
    likely = (1 + np.argsort(-np.exp(costs[1:]).sum(axis=(1, 2)))[: len(best) + 3]).tolist()
    for _ in range(_MOST_EDITS if len(best) < 20 else 0):
        edits = [best[:at] + best[at + 1 :] for at in range(len(best)) if len(best) > 1]
        edits += [
            (*best[:at], phone, *best[at + replaced :])
            for at in range(len(best) + 1)
            for phone in likely
            for replaced in (0, 1)
        ]
        best, before = max(dict.fromkeys([best, *edits]), key=fit), best
        if best == before:
            break
    return [*best]


def _greedy(costs: Floats) -> tuple[int, ...]:
    best = costs.argmax(axis=1)
    return tuple(best[(best > 0) & (np.diff(best, prepend=0) != 0)][:MOST_PHONES].tolist())
