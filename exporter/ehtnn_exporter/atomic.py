"""Writing a model folder or zip so that a reader sees the old one or the new one, never half of either."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ehtnn.bundle import MANIFEST_NAME
from ehtnn_exporter.errors import ExportError


def check_destination(target: Path, overwrite: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not ((target / MANIFEST_NAME).is_file() or (target.is_file() and target.suffix.lower() == ".zip")):
        raise ExportError(f"{target} exists and is not a model, so it is left alone. Choose another place.")
    if not overwrite:
        raise ExportError(f"{target} already exists. Choose another place, or pass --overwrite.")


@contextmanager
def replacing(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `target` if the block ends without error."""
    check_destination(target, overwrite)
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        for file in new.iterdir() if new.is_dir() else [new]:
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        check_destination(target, overwrite)
        try:
            if target.is_dir():
                target.rename(old)
            new.replace(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
