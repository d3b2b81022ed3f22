"""Searching a file of any size, and reading part of it as if that were a file."""

import io
import os
import re
from typing import IO, Any, NamedTuple

_FIRST_READ, _LARGEST_READ, _LONGEST_MATCH = 1 << 12, 1 << 20, 64


class ByteRange(NamedTuple):
    """Where one recording lies in a file."""

    start: int
    end: int
    is_truncated: bool = False


def find(file: IO[bytes], pattern: re.Pattern[bytes], start: int, end: int) -> int:
    """The offset of the first match from `start` on, or `end`. A match may span up to 64 bytes."""
    size = _FIRST_READ
    while start < end:
        file.seek(start)
        if match := pattern.search(file.read(size + _LONGEST_MATCH)):
            return min(start + match.start(), end)
        start, size = start + size, min(2 * size, _LARGEST_READ)
    return end


def view(file: IO[bytes], part: ByteRange) -> IO[bytes]:
    """A seekable, read-only file that holds just `part`. It has no descriptor."""
    return io.BufferedReader(_View(file, part))


class _View(io.RawIOBase):
    def __init__(self, file: IO[bytes], part: ByteRange) -> None:
        self._file, self._start, self._size, self._at = file, part.start, part.end - part.start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        self._file.seek(self._start + self._at)
        content = self._file.read(min(len(buffer), self._size - self._at))
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)
