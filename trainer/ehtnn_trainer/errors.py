import difflib
from collections.abc import Sequence

from ehtnn.errors import EhtnnError

_MOST_LISTED = 60


class DataError(EhtnnError):
    """A corpus that cannot be read, or that cannot teach a model."""


class RecipeError(EhtnnError):
    """A training setting that is mistyped or out of range."""


def nearest(mistyped: str, valid: Sequence[str]) -> str:
    """The end of an error message: the likely meaning, or else those that are valid."""
    close = difflib.get_close_matches(mistyped.casefold(), valid, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(valid[:_MOST_LISTED])}."
