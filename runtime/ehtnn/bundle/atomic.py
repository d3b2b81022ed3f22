"""Writing a model folder or zip so that a reader sees the old one or the new one, never half of either."""

import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ehtnn.bundle.reader import MANIFEST_NAME
from ehtnn.errors import ExportError

RECORD_NAME = "run.json"
"""What marks a folder as a run's, as a manifest marks a bundle's."""


def check_destination(target: Path, own_files: str, overwrite: bool) -> None:
    """`own_files` is a pattern for all that we write there. What holds anything else is never replaced."""
    if blocker := next((parent for parent in target.parents if parent.is_file()), None):
        raise ExportError(f"{blocker} is a file, so nothing can be written inside it. Choose another place.")
    if not target.exists():
        return
    if target.is_dir():
        names = [entry.name for entry in target.iterdir()]
        if not names:
            return
    else:
        names = _zip_names(target)
    others = sorted(name for name in names if not re.fullmatch(own_files, name))
    own = set(names).difference(others)
    if len(own) < 2 or not own & {MANIFEST_NAME, RECORD_NAME}:
        raise ExportError(f"{target} exists and is not a model, so it is left alone. Choose another place.")
    if others := [name for name in others if name != ".DS_Store"]:
        raise ExportError(
            f"{target} holds {others[0]}, which is no part of a model. Move it, or choose another place."
        )
    if not overwrite:
        raise ExportError(f"{target} already exists. Choose another place, or pass --overwrite.")


def _zip_names(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        return []


@contextmanager
def replacing(target: Path, own_files: str, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `target` if the block ends without error."""
    check_destination(target, own_files, overwrite)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        for file in new.iterdir() if new.is_dir() else [new]:
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        check_destination(target, own_files, overwrite)
        try:
            if target.is_dir():
                target.rename(old)
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
