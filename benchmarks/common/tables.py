"""Choosing some of a corpus's clips, as a table that `train` and `evaluate` read."""

import csv
from collections.abc import Iterable
from pathlib import Path


def write_table(path: Path, files: Iterable[Path], *, with_speakers: bool = True) -> Path:
    """A file's label is its folder, and its speaker is its name up to the first underscore."""
    rows = [(file.resolve(), file.parent.name, file.name.partition("_")[0] * with_speakers) for file in files]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as listing:
        csv.writer(listing).writerows([("path", "label", "speaker"), *rows])
    return path
