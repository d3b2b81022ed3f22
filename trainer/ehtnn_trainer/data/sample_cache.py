"""Decoded samples on disk. They are found by the file's content, so they are never those of an older file."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ehtnn.audio.files import read_chunks
from ehtnn.audio.samples import Floats
from ehtnn.cache import private_cache
from ehtnn.errors import AudioError
from ehtnn.writing import new_file

_VERSION = 2
# Half precision halves the cache, and its error lies below the range that the network looks at.
_SAMPLE = np.dtype(np.float16)
_TRAILER_BYTES = 8
_DAY_SECONDS, _KEPT_DAYS = 86_400, 30


class CachedSamples(NamedTuple):
    path: str
    length: int

    def read(self, part: slice) -> Floats:
        with open(self.path, "rb", buffering=0) as file:
            file.seek(part.start * _SAMPLE.itemsize)
            return np.frombuffer(file.read((part.stop - part.start) * _SAMPLE.itemsize), _SAMPLE).astype("f")


def cache_folder() -> Path:
    return private_cache("decoded")


class SampleCache:
    """An entry is its samples, and then their number, which shows that it was written to the end."""

    def __init__(self) -> None:
        self._folder = cache_folder()
        self._forget_unused()

    def of_file(self, file: Path, sample_rate: int) -> CachedSamples:
        digest = _digest_of(file)

        def stretches() -> Iterable[Floats]:
            yield from read_chunks(file, sample_rate, only_whole=True)
            if _digest_of(file) != digest:
                raise AudioError(f"{file}: it changed while it was being read. Let the recording finish.")

        return self._entry(f"{digest}-{sample_rate}", stretches)

    def of_sounds(self, sounds: Sequence[Floats]) -> CachedSamples:
        """End to end."""
        return self._entry(hashlib.sha256(np.concatenate(sounds).data).hexdigest()[:32], lambda: sounds)

    def _entry(self, name: str, stretches: Callable[[], Iterable[Floats]]) -> CachedSamples:
        path, length = os.path.join(self._folder, f"{name}.v{_VERSION}"), 0
        with suppress(OSError), open(path, "rb", buffering=0) as stored:
            stored_length = stored.seek(-_TRAILER_BYTES, os.SEEK_END) // _SAMPLE.itemsize
            if int.from_bytes(stored.read(), "little") == stored_length:
                os.utime(path)
                return CachedSamples(path, stored_length)
        with new_file(Path(path), durable=False) as file:
            for samples in stretches():
                file.write(samples.astype(_SAMPLE).data)
                length += len(samples)
            file.write(length.to_bytes(_TRAILER_BYTES, "little"))
        return CachedSamples(path, length)

    def _forget_unused(self) -> None:
        """At most once a day, since there can be millions."""
        marker, now = self._folder / "last-cleared", time.time()
        if marker.exists() and now - marker.stat().st_mtime < _DAY_SECONDS:
            return
        marker.touch()
        with os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(OSError):
                    if now - entry.stat().st_mtime > _KEPT_DAYS * _DAY_SECONDS:
                        os.unlink(entry)


def _digest_of(file: Path) -> str:
    try:
        if file.is_fifo() or file.is_char_device():
            raise AudioError(f"{file}: it is a pipe or a device. Save its sound in a file.")
        with file.open("rb", buffering=0) as content:
            digest = hashlib.sha256()
            while block := content.read(1 << 16):
                digest.update(block)
        return digest.hexdigest()[:32]
    except (OSError, ValueError) as error:
        raise AudioError(f"{file}: {getattr(error, 'strerror', error)}.") from error
