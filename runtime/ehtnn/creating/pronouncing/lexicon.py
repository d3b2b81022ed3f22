"""The shipped English lexicon, and users' lexicon files."""

import re
from bisect import bisect_left
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ehtnn.errors import UsageError
from ehtnn.settings_file import read_settings

Pronunciation = tuple[str, ...]

PHONES: tuple[str, ...] = (
    "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G", "HH", "IH", "IY",
    "JH", "K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T", "TH", "UH", "UW", "V", "W", "Y",
    "Z", "ZH",
)  # fmt: skip
MAX_LEXICON_CHARACTERS = 1 << 26


class AlignedLexicon:
    """A lexicon as one run of graphones: each is a letter with the phones that it stands for there.

    `graphones` holds strings such as `"x K S"`, commonest first, and `tokens` indexes them. Graphone 0 is the
    boundary before and after each entry. Entries are sorted by spelling.
    """

    def __init__(self, graphones: list[str], tokens: NDArray[np.uint16]) -> None:
        self.tokens = tokens
        self.letters = "".join(graphone[0] for graphone in graphones)
        self.phones = [tuple(graphone[1:].split()) for graphone in graphones]
        self._text = np.frombuffer(self.letters.encode(), np.uint8)[tokens].tobytes().decode()
        self._bounds = np.flatnonzero(tokens == 0)

    def look_up(self, word: str) -> list[Pronunciation]:
        """The pronunciations of a word in lower case, if it is listed."""
        entries = range(len(self._bounds) - 1)
        found = []
        for entry in entries[bisect_left(entries, word, key=lambda entry: self._text[self._span(entry)]) :]:
            if self._text[self._span(entry)] != word:
                break
            found.append(
                tuple(phone for token in self.tokens[self._span(entry)] for phone in self.phones[token])
            )
        return found

    def _span(self, entry: int) -> slice:
        return slice(self._bounds[entry] + 1, self._bounds[entry + 1])


@cache
def english() -> AlignedLexicon:
    """CMUdict, as `scripts/make_lexicon.py` packs it."""
    with files(__package__).joinpath("cmudict.npz").open("rb") as file, np.load(file) as arrays:
        return AlignedLexicon(arrays["graphones"].tolist(), arrays["tokens"])


def read_lexicon(path: str | Path) -> dict[str, list[Pronunciation]]:
    """Read a Kaldi or CMUdict lexicon in UTF-8: on each line a word, and then its phones.

    Words come back in lower case, and phones as they are written. Comments (`;;;`, `#`), variant marks such
    as `(2)` and the probabilities of `lexiconp.txt` are dropped. Raises `UsageError`, naming the line.
    """
    try:
        text = read_settings(Path(path), MAX_LEXICON_CHARACTERS)
    except OSError as error:
        raise UsageError(f"Cannot read the lexicon {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"Cannot read the lexicon {path}. Save it as UTF-8.") from error
    lexicon: dict[str, list[Pronunciation]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        fields = re.sub(r"^\s*;;;.*|(^|\s)#(\s.*|$)|^#[a-z].*", "", line).split()
        if not fields:
            continue
        word, *phones = fields
        while phones and re.fullmatch(r"\d*\.\d+(e-\d+)?|1", phones[0]):
            del phones[0]
        if not phones:
            raise UsageError(
                f"{path}, line {number}: {word[:60]!r} has no phones. Write a word and then its phones, "
                "with spaces between them, as in: tomato T AH M AA T OW"
            )
        variants = lexicon.setdefault(re.sub(r"(?<=.)\(\d+\)$", "", word).lower(), [])
        if tuple(phones) not in variants:
            variants.append(tuple(phones))
    if not lexicon:
        raise UsageError(f"The lexicon {path} has no words.")
    return lexicon
