"""Pronunciations of words and phrases: the user's, else the lexicon's, else by rule."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from ehtnn.creating.pronouncing.letter_to_sound import LetterToSound
from ehtnn.creating.pronouncing.lexicon import PHONES, Pronunciation, english
from ehtnn.creating.pronouncing.normalising import readings_of, tokens_of
from ehtnn.errors import UsageError, nearest

Source = Literal["lexicon", "user", "rules"]

MAX_WORD_LETTERS = 50
_MOST_VARIANTS = 8
_SOURCES: tuple[Source, ...] = ("lexicon", "user", "rules")
_LETTERS = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th"}
)


@dataclass(frozen=True)
class Word:
    """A word as it was written, and its pronunciations, likeliest first.

    The `source` of a word with several parts, such as `Sonos-2`, is `"rules"` if any part was guessed.
    """

    text: str
    pronunciations: tuple[Pronunciation, ...]
    source: Source


class Pronouncer:
    """Turns text into phones.

    `overrides` maps words to pronunciations that replace the built-in ones, as `read_lexicon` gives them.
    `phones` are those of the trunk. If they are not English, only `overrides` are used.
    Every method raises `UsageError` for text that it cannot pronounce, and for a phone that the trunk lacks.
    """

    def __init__(
        self, overrides: Mapping[str, Iterable[Sequence[str]]] | None = None, phones: Sequence[str] = PHONES
    ) -> None:
        self._overrides = {_key(word): variants for word, variants in (overrides or {}).items()}
        self.phones = tuple(phones)
        self._known: dict[str, Word] = {}
        self._used: set[str] = set()

    def words(self, text: str) -> list[Word]:
        """Each word between spaces, but for those that are only punctuation."""
        words = [self._written(token) for token in tokens_of(text)]
        return [word for word in words if word.pronunciations != ((),)]

    def word(self, word: str) -> list[Pronunciation]:
        """The pronunciations of one word, likeliest first."""
        return self.phrase(word, _MOST_VARIANTS)

    def phrase(self, text: str, most: int = 4) -> list[Pronunciation]:
        """At most `most` pronunciations of the whole text, likeliest first."""
        words = self.words(text)
        if not words:
            raise UsageError(f"There is nothing to pronounce in {text!r}. Write it in words.")
        return _joined([word.pronunciations for word in words], most)

    def unused(self, words: Iterable[str]) -> list[str]:
        """Those of these overridden words that no text has had so far."""
        return [word for word in words if _key(word) not in self._used]

    def _written(self, token: str) -> Word:
        if token not in self._known:
            self._known[token] = self._overridden(token) or self._read(token)
        return self._known[token]

    def _overridden(self, word: str) -> Word | None:
        if _key(word) not in self._overrides:
            return None
        self._used.add(_key(word))
        variants = [tuple(self._phone(phone, word) for phone in each) for each in self._overrides[_key(word)]]
        if not variants or not all(variants):
            raise UsageError(
                f"The pronunciation of {word!r} is empty. Give its phones, as in: T AH M AA T OW"
            )
        return Word(word, tuple(dict.fromkeys(variants)), "user")

    def _phone(self, phone: str, word: str) -> str:
        for form in (phone, phone.rstrip("012"), phone.rstrip("012").upper()):  # CMUdict marks stress.
            if form in self.phones:
                return form
        raise UsageError(f"{phone!r}, given for {word!r}, is not a phone. {nearest(phone, self.phones)}")

    def _read(self, token: str) -> Word:
        readings = [[self._overridden(w) or self._english(w) for w in words] for words in readings_of(token)]
        spoken = [_joined([word.pronunciations for word in words], _MOST_VARIANTS) for words in readings]
        # Each reading gets its likeliest pronunciation before any gets its second.
        ranked = sorted(
            (rank, n, phones) for n, each in enumerate(spoken) for rank, phones in enumerate(each)
        )
        variants = tuple(dict.fromkeys(phones for *_, phones in ranked))[:_MOST_VARIANTS]
        return Word(
            token, variants, max((w.source for w in readings[0]), key=_SOURCES.index, default="lexicon")
        )

    def _english(self, word: str) -> Word:
        decomposed = unicodedata.normalize("NFD", word.lower().translate(_LETTERS))
        plain = "".join(character for character in decomposed if not unicodedata.combining(character))
        if not set(PHONES) <= set(self.phones):
            raise _unpronounceable(word, "the trunk's phones are not English")
        if not re.fullmatch("[a-z']+", plain):
            raise _unpronounceable(word, "the built-in rules read only the Latin alphabet")
        if len(plain) > MAX_WORD_LETTERS:
            raise _unpronounceable(
                word[:MAX_WORD_LETTERS] + "...", f"it is over {MAX_WORD_LETTERS} letters long"
            )
        listed = english().look_up(plain)
        if not word.islower():
            stem = re.sub("'?s$", "", word)
            spelt = _spelt(plain[: len(stem)])
            spelt = spelt if stem == word else _with_s(spelt)
            as_word = listed or (
                _rules().guess(plain) if len(stem) > 3 and re.search("[aeiouy]", plain) else []
            )
            return Word(word, tuple(dict.fromkeys([*as_word, spelt])), "lexicon" if listed else "rules")
        if listed:
            return Word(word, tuple(listed), "lexicon")
        if plain.endswith("'s"):
            owner = self._overridden(word[:-2]) or self._english(word[:-2])
            return Word(word, tuple(_with_s(phones) for phones in owner.pronunciations), owner.source)
        guesses = _rules().guess(plain) if re.search("[aeiouy]", plain) else []
        if not guesses or len(plain) <= 4:  # It may be an initialism in lower case.
            guesses = [*guesses[:2], _spelt(plain)]
        return Word(word, tuple(dict.fromkeys(guesses)), "rules")


@cache
def _rules() -> LetterToSound:
    return LetterToSound(english())


def _key(word: str) -> str:
    return " ".join(tokens_of(word)).strip('.,!?;:"()').lower()


def _spelt(letters: str) -> Pronunciation:
    names = (
        ("EY",) if letter == "a" else english().look_up(letter)[0] for letter in letters.replace("'", "")
    )
    return tuple(phone for name in names for phone in name)


def _with_s(phones: Pronunciation) -> Pronunciation:
    if phones[-1] in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return (*phones, "IH", "Z")
    return (*phones, "S" if phones[-1] in ("P", "T", "K", "F", "TH") else "Z")


def _joined(words: Iterable[Sequence[Pronunciation]], most: int) -> list[Pronunciation]:
    """The concatenations that stray least from each word's first pronunciation."""
    best: list[tuple[int, Pronunciation]] = [(0, ())]
    for variants in words:
        longer = [(cost + rank, start + end) for cost, start in best for rank, end in enumerate(variants)]
        best = sorted(longer, key=lambda each: each[0])[:most]
    return list(dict.fromkeys(phones for _, phones in best))


def _unpronounceable(word: str, cause: str) -> UsageError:
    return UsageError(f"Cannot pronounce {word!r}: {cause}. Give its phones in a lexicon, with --lexicon.")
