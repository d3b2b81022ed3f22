"""Letter-to-sound rules: a joint-sequence n-gram model, counted from the aligned lexicon on first use."""

import numpy as np
from numpy.typing import NDArray

from ehtnn.creating.pronouncing.lexicon import AlignedLexicon, Pronunciation

_ORDER = 7
_BITS = 9  # For each graphone, so that an n-gram is one integer. Rarer graphones share the last code.
_RARE = (1 << _BITS) - 1
_DISCOUNT = 0.9
_BEAM = 16
_MOST_GUESSES = 3
_LEAST_ODDS = 0.25  # Of a further guess, against the best.


class LetterToSound:
    """Interpolated Kneser-Ney over graphones, read from the end of a word, where English marks its stress."""

    def __init__(self, lexicon: AlignedLexicon) -> None:
        self._phones = lexicon.phones
        self._letters = np.array(list(lexicon.letters[:_RARE]))
        tokens = np.minimum(lexicon.tokens[::-1], _RARE).astype(np.int64)
        # A history stops at the word's boundary, and is padded with boundaries.
        grams, inside = tokens[1:].copy(), np.ones(len(tokens) - 1, bool)
        for back in range(1, _ORDER):
            earlier = np.roll(tokens, back)[1:]
            inside &= earlier != 0
            grams |= (earlier * inside) << (_BITS * back)
        self._tables: list[tuple[NDArray[np.int64], NDArray[np.int64]]] = []
        for order in range(_ORDER, 0, -1):
            grams, counts = np.unique(grams & ((1 << _BITS * order) - 1), return_counts=True)
            self._tables.insert(0, (grams, np.concatenate([[0], np.cumsum(counts)])))

    def guess(self, word: str) -> list[Pronunciation]:
        """The likeliest pronunciations of a word of letters a to z and apostrophes, best first."""
        histories, scores = np.zeros(1, np.int64), np.zeros(1)
        spoken: list[Pronunciation] = [()]
        for letter in [*reversed(word), "\n"]:
            choices = np.flatnonzero(self._letters == letter)
            totals = (scores[:, None] + np.log(self._probabilities(histories, choices))).ravel()
            best = np.argsort(-totals, kind="stable")[:_BEAM]
            rows, chosen = best // len(choices), choices[best % len(choices)]
            histories = (histories[rows] << _BITS | chosen) & ((1 << _BITS * (_ORDER - 1)) - 1)
            scores = totals[best]
            spoken = [self._phones[token] + spoken[row] for row, token in zip(rows, chosen, strict=True)]
        odds: dict[Pronunciation, float] = {}
        for phones, score in zip(spoken, scores, strict=True):
            if phones:
                odds[phones] = odds.get(phones, 0) + np.exp(score - scores[0])
        ranked = sorted(odds, key=lambda phones: -odds[phones])[:_MOST_GUESSES]
        return [phones for phones in ranked if odds[phones] >= _LEAST_ODDS * odds[ranked[0]]]

    def _probabilities(self, histories: NDArray[np.int64], choices: NDArray[np.intp]) -> NDArray[np.float64]:
        result = np.full((len(histories), len(choices)), 1 / _RARE)
        for length, (grams, cumulative) in enumerate(self._tables):
            context = (histories[:, None] & ((1 << _BITS * length) - 1)) << _BITS
            first, last = grams.searchsorted(context), grams.searchsorted(context | _RARE, "right")
            wanted = context | choices
            count = cumulative[grams.searchsorted(wanted, "right")] - cumulative[grams.searchsorted(wanted)]
            total = cumulative[last] - cumulative[first]
            mass = np.maximum(count - _DISCOUNT, 0) + _DISCOUNT * (last - first) * result
            result = np.where(total > 0, mass / np.maximum(total, 1), result)
        return result
