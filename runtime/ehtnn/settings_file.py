"""Small text files that people write: recipes, trees and sentences."""

import errno
from pathlib import Path

MAX_CHARACTERS = 1 << 20


def read_settings(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        problem = f"It is over the limit of {MAX_CHARACTERS:,} characters, so it may be the wrong file"
        raise OSError(errno.EFBIG, problem, str(path))
    return text
