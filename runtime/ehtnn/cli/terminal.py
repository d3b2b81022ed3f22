"""The command line's standard error: a level meter, and hiding the logs of native libraries."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from math import inf
from typing import Self

_METER_CELLS, _METER_RANGE_DB, _METER_SECONDS = 30, 70, 0.07


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Drop what C libraries write to descriptor 2, and keep what Python writes to `sys.stderr`.

    LiteRT, TensorFlow and ALSA log there with no switch to stop it. This changes the whole process, so
    only the command line uses it. EHTNN_DEBUG=1 turns it off.
    """
    original = sys.__stderr__
    if os.environ.get("EHTNN_DEBUG") or original is None or original is not sys.stderr:
        yield
        return
    original.flush()
    with (
        open(os.dup(2), "w", 1, original.encoding, "backslashreplace") as kept,
        open(os.devnull, "w") as null,
        redirect_stderr(kept),
    ):
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            kept.flush()
            os.dup2(kept.fileno(), 2)


class LevelMeter:
    """One line of standard error that is drawn again and again, if that is a terminal."""

    def __init__(self, *, shown: bool = True) -> None:
        self._due = time.monotonic() if shown and sys.stderr.isatty() else inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, level_db: float) -> None:
        bar = "#" * round(_METER_CELLS * min(1, max(0, 1 + level_db / _METER_RANGE_DB)))
        self._draw(f"[{bar:{_METER_CELLS}}] {level_db:4.0f} dB{' clipping' if level_db > -0.1 else ''}")
        self._due = time.monotonic() + _METER_SECONDS

    def clear(self) -> None:
        if self._due < inf:
            self._draw("")

    @staticmethod
    def _draw(text: str) -> None:
        print(f"\r{text:{_METER_CELLS + 20}}\r", end="", file=sys.stderr, flush=True)
