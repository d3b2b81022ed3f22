"""Decoded samples on disk. They are found by the file's content, so they are never those of an older file."""

import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.cache import private_cache
from ehtnn.corpora import Clip
from ehtnn.corpora.clip_audio import file_chunks, refuse_pipe
from ehtnn.errors import AudioError
from ehtnn.writing import new_file

_VERSION = 3
# Half precision halves the cache, and its error lies below the range that the network looks at.
_SAMPLE = np.dtype(np.float16)
_CHECKSUM_BYTES, _BLOCK_BYTES = 4, 1 << 20
_DAY_SECONDS, _KEPT_DAYS = 86_400, 30


class CachedSamples(NamedTuple):
    """An entry of the cache, with its length in samples."""

    path: str
    length: int

    def read(self, part: slice) -> Floats:
        """The samples from `part.start` to `part.stop`, as float32."""
        with open(self.path, "rb", buffering=0) as file:
            file.seek(part.start * _SAMPLE.itemsize)
            return np.frombuffer(file.read((part.stop - part.start) * _SAMPLE.itemsize), _SAMPLE).astype("f")


def cache_folder() -> Path:
    """It is made if need be, and is also a good place for large temporary files."""
    return private_cache("decoded")


class SampleCache:
    """An entry is its samples, and then their checksum. One that fails the check is made again."""

    def __init__(self) -> None:
        self._folder = cache_folder()
        self._forget_unused()

    def of_file(self, clips: Sequence[Clip], sample_rate: int) -> CachedSamples:
        """All of the file that these clips share, at `sample_rate` hertz.

        Raises `AudioError` if the file is unusable, and `OSError` if the cache cannot be written.
        """
        digest = _digest_of(file := clips[0].file)

        def chunks() -> Iterable[Floats]:
            yield from file_chunks(clips, sample_rate)
            if _digest_of(file) != digest:
                raise AudioError(f"{file}: it changed while it was being read. Let the recording finish.")

        return self._entry(f"{digest}-{sample_rate}", chunks)

    def of_sounds(self, sounds: Sequence[Floats]) -> CachedSamples:
        """One entry that holds them end to end."""
        return self._entry(hashlib.sha256(np.concatenate(sounds).data).hexdigest()[:32], lambda: sounds)

    def _entry(self, name: str, chunks: Callable[[], Iterable[Floats]]) -> CachedSamples:
        path = os.path.join(self._folder, f"{name}.v{_VERSION}")
        with suppress(OSError), open(path, "rb") as stored:
            size, checksum = os.fstat(stored.fileno()).st_size - _CHECKSUM_BYTES, 0
            for start in range(0, size, _BLOCK_BYTES):
                checksum = zlib.crc32(stored.read(min(_BLOCK_BYTES, size - start)), checksum)
            if size > 0 and stored.read() == checksum.to_bytes(_CHECKSUM_BYTES, "little"):
                os.utime(path)
                return CachedSamples(path, size // _SAMPLE.itemsize)
        length = checksum = 0
        with new_file(Path(path), durable=False) as file:
            for samples in chunks():
                file.write(content := samples.astype(_SAMPLE).tobytes())
                length, checksum = length + len(samples), zlib.crc32(content, checksum)
            file.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))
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
        refuse_pipe(file)
        with file.open("rb", buffering=0) as content:
            digest = hashlib.sha256()
            while block := content.read(1 << 16):
                digest.update(block)
        return digest.hexdigest()[:32]
    except (OSError, ValueError) as error:
        raise AudioError(f"{file}: {getattr(error, 'strerror', error)}.") from error
