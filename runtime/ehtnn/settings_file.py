"""Small text files that people write: recipes, trees and sentences."""

import errno
from pathlib import Path

MAX_CHARACTERS = 1 << 20


def read_settings(path: Path, most: int = MAX_CHARACTERS) -> str:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(most + 1)
    if len(text) > most:
        problem = f"It is over the limit of {most:,} characters, so it may be the wrong file"
        raise OSError(errno.EFBIG, problem, str(path))
    return text
