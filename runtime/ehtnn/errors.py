"""Errors that a user can cure. Each message names the cause and the cure."""

import os
import sys
from collections.abc import Sequence

_MOST_LISTED = 60
_LONGEST_COMPARED = 300


class EhtnnError(Exception):
    """The root of every error that ehtnn raises on purpose."""


class AudioError(EhtnnError):
    """Audio that cannot be read or used."""


class BundleError(EhtnnError):
    """A model bundle that is missing, damaged or too new."""

    def __init__(self, problem: str, cure: str = "Copy or export the bundle again.") -> None:
        super().__init__(problem, cure)

    def __str__(self) -> str:
        return "Cannot use the model: {}. {}".format(*self.args)


class DataError(EhtnnError):
    """A corpus that cannot be read, or that cannot teach a model."""


class DependencyError(EhtnnError):
    """A package or system library that has to be installed first."""


class ExportError(EhtnnError):
    """A run that cannot be read, or a bundle that must not be written."""


class MicrophoneError(EhtnnError):
    """An input device that cannot be opened, or that stopped."""


class UsageError(EhtnnError):
    """An argument that makes no sense for this model or call."""


def is_intel_mac() -> bool:
    """LiteRT and TensorFlow have no wheels for it, so the advice on what to install differs."""
    return sys.platform == "darwin" and os.uname().machine == "x86_64"


def missing_extra(extra: str, purpose: str) -> DependencyError:
    return DependencyError(
        f"{purpose} needs the '{extra}' extra. In the ehtnn folder, run: pip install \".[{extra}]\""
    )


def nearest(mistyped: str, valid: Sequence[str]) -> str:
    """The end of an error message: the likely meaning, or else those that are valid."""
    return suggestion(mistyped, valid) or f"Choose from: {', '.join(valid[:_MOST_LISTED])}."


def suggestion(mistyped: str, valid: Sequence[str]) -> str:
    """A question that names the likely meaning, or nothing."""
    from difflib import get_close_matches

    by_key = {name.casefold(): name for name in valid}
    close = get_close_matches(mistyped[:_LONGEST_COMPARED].casefold(), by_key, 1)
    return f"Did you mean {by_key[close[0]]!r}?" if close else ""
