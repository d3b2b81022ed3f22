"""English text normalisation: from what is written to the words that are said."""

import re
import unicodedata
from functools import cache
from itertools import groupby, islice, product
from typing import TYPE_CHECKING

from ehtnn.errors import UsageError

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_MOST_READINGS = 4
_LONGEST_NUMBER = 12  # A longer run of digits is read one by one.
_LONGEST_INITIALISM = 5
_SYMBOLS = {
    "%": "percent", "&": "and", "+": "plus", "@": "at", "=": "equals", "#": "number", "°": "degrees",
    "°C": "degrees celsius", "°F": "degrees fahrenheit", "1/2": "half", "1/4": "quarter",
}  # fmt: skip
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound"}
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc`\u00b4\u2212\u2044", "'''''-/")
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_TOKEN = re.compile(
    rf"""(?P<symbol>°[CF]\b|1/[24](?!\d)|[%&+@=\#°])
    |(?P<money>[$€£]{_NUMBER})
    |(?P<time>\d\d?:[0-5]\d(?!\d))
    |(?P<ordinal>\d{{1,{_LONGEST_NUMBER}}}(?i:st|nd|rd|th)\b)
    |(?P<number>(?:^-)?{_NUMBER})
    |(?P<dotted>(?:[A-Za-z]\.)+[A-Za-z]\b)
    |(?P<word>(?:[^\W\d_]|[^\x00-\x7f\s](?<![°€£\d])|'(?=[^\W\d_]))+)
    |(?P<other>\S)""",
    re.VERBOSE,
)


def words_of(text: str) -> list[str]:
    """The words of the likeliest reading: `"Set it to 21.5°"` ends in `twenty one point five degrees`.

    Words are in lower case, with their accents, but for initialisms such as `LED`.
    Raises `UsageError` for a symbol that has no reading.
    """
    return [word for token in tokens_of(text) for word in readings_of(token)[0]]


def tokens_of(text: str) -> list[str]:
    """Split at spaces. Capitals mark no initialism in a text of several words that is all capitals."""
    tokens = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).translate(_APOSTROPHES).split()
    shouted = text.isupper() and sum(token.isalpha() for token in tokens) > 1
    return [token.lower() for token in tokens] if shouted else tokens


def readings_of(token: str) -> list[list[str]]:
    """The ways to say one token, likeliest first. Punctuation alone has one reading, of no words."""
    # The regular expression takes whatever is not ASCII for a letter, so that combining marks stay in words.
    spaced = "".join(_cleaned(character) for character in token)
    parts = [_readings(match) for match in _TOKEN.finditer(spaced)]
    return [" ".join(choice).split() for choice in islice(product(*parts), _MOST_READINGS)]


def _cleaned(character: str) -> str:
    kind = unicodedata.category(character)
    if character in _SYMBOLS or character in _CURRENCIES or kind[0] in "LMN":
        return character
    if kind[0] == "P":
        return character if character.isascii() else " "
    if kind == "Cf":
        return ""
    raise UsageError(f"Cannot pronounce {character!r}. Write it in words, or leave it out.")


def _readings(match: re.Match[str]) -> list[str]:
    text = match.group()
    match match.lastgroup:
        case "symbol":
            return [_SYMBOLS[text]]
        case "money":
            unit = _CURRENCIES[text[0]] + ("" if text[1:] == "1" else "s")
            return [f"{amount} {unit}" for amount in _number(text[1:])]
        case "time":
            hours, minutes = map(int, text.split(":"))
            hour = _spell(hours)
            return (
                [f"{hour} {'oh' * (minutes < 10)} {_spell(minutes)}"]
                if minutes
                else [f"{hour} o'clock", hour]
            )
        case "ordinal":
            return [_spell(int(text[:-2]), "spellout-ordinal")]
        case "number":
            return _number(text)
        case "dotted":
            return [text.replace(".", "").upper()]
        case "word":
            return [" ".join(_cased(text.strip("'")))]
    return [""]


def _cased(word: str) -> list[str]:
    """Keep the capitals of an initialism, alone or as in `TVs`, `LED's` and `myTV`."""
    runs = ["".join(run) for _, run in groupby(word, str.isupper)]
    if 1 < len(runs[0]) <= _LONGEST_INITIALISM and runs[0].isupper() and runs[1:] in ([], ["s"], ["'s"]):
        return [word]
    if len(runs) > 1 and runs[-1].isupper() and 1 < len(runs[-1]) <= _LONGEST_INITIALISM and "'" not in word:
        return ["".join(runs[:-1]).lower(), runs[-1]]
    return [word.lower()]


def _number(text: str) -> list[str]:
    if text.startswith("-"):
        return [f"{sign} {words}" for words in _number(text[1:]) for sign in ("minus", "negative")]
    whole, _, fraction = text.replace(",", "").partition(".")
    if fraction:
        readings = [f"{words} point {_digits(fraction)}" for words in _number(whole)]
        return readings + [f"point {_digits(fraction)}"] * (whole == "0")
    if len(whole) > _LONGEST_NUMBER or (len(whole) > 1 and int(whole[0]) == 0):
        return list(dict.fromkeys([_digits(whole), _digits(whole).replace("zero", "oh")]))
    value = int(whole)
    if value < 100:
        return [_spell(value)]
    with_and = _spell(value, "spellout-cardinal-verbose")
    readings = [_spell(value), with_and, re.sub("^one ", "a ", with_and)]
    if text == whole and value < 10_000 and value % 100:  # As in room 101, or 1984.
        readings.append(f"{_spell(value // 100)} {'oh' * (value % 100 < 10)} {_spell(value % 100)}")
    return list(dict.fromkeys(readings))


def _digits(digits: str) -> str:
    return " ".join(_spell(int(digit)) for digit in digits)


def _spell(value: int, rules: str = "spellout-cardinal") -> str:
    return re.sub("[-,]", " ", _engine().format_number(value, ruleset_names=[rules]).text)


@cache
def _engine() -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")
