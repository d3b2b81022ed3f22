"""English words that sound like their opposites.

A grammar with only "unlock" would take "lock" for it, since nothing else fits better. So the opposite is put
beside it as a decoy, and a sentence that takes the decoy is refused.
"""

import re
from collections.abc import Iterator

from ehtnn.creating.pronouncing.lexicon import english

PREFIX_COST = 1.5
"""Nats. Noise before "lock" can pass for "un", so the prefix needs evidence."""
_PREFIXES = ("un", "dis", "de")
_PAIRS = (("on", "off"), ("increase", "decrease"), ("enable", "disable"), ("start", "stop"))
_OPPOSITES = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
_STEM = re.compile(
    "(lock|latch|bolt|arm|mute|pause|activat|connect|engag|plug|block|pair|load|subscrib)(e?[sd]?|ing)"
)


def has_negating_prefix(text: str) -> bool:
    return any(map(_stem, text.lower().split()))


def opposites_of(text: str) -> Iterator[str]:
    """The text with one word changed at a time."""
    words = text.lower().split()
    for at, word in enumerate(words):
        prefixed = [prefix + word for prefix in _PREFIXES if _STEM.fullmatch(word)]
        for other in filter(None, [_OPPOSITES.get(word), _stem(word), *filter(english().look_up, prefixed)]):
            yield " ".join([*words[:at], other, *words[at + 1 :]])


def _stem(word: str) -> str | None:
    stems = (word.removeprefix(prefix) for prefix in _PREFIXES if word.startswith(prefix))
    return next(filter(_STEM.fullmatch, stems), None)
