"""Writing a file so that a reader finds the old one or the new one, whatever happens meanwhile."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def new_file(target: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """It replaces `target` if the block ends without error. If `durable`, it outlasts a power cut."""
    partial = target.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and str(error.filename) in ("None", str(partial)):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(target: Path, content: bytes) -> None:
    with new_file(target) as file:
        file.write(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode("utf-8", "backslashreplace"))
