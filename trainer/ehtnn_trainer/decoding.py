"""Decoding each file once, in parallel, into a cache outside the data folder."""

import hashlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from ehtnn.activity import find_speech
from ehtnn.audio import Floats, is_inaudible
from ehtnn.cache import private_cache
from ehtnn.errors import AudioError
from ehtnn.files import read_audio
from ehtnn.tree import SILENCE
from ehtnn_exporter.progress import progress
from ehtnn_trainer.corpora import Clip
from ehtnn_trainer.errors import DataError

SAMPLE_RATE = 16_000
_CACHE_VERSION = 1
_SHORTEST_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Recording:
    """A decoded clip. Its samples stay on disk, so a corpus can be larger than memory."""

    clip: Clip
    cached: Path
    sample_rate: int
    seconds: float
    speech_seconds: float
    digest: bytes
    """The same for the same samples under any name."""
    longest_pause_seconds: float = 0.0

    @property
    def label(self) -> str:
        return self.clip.label

    def samples(self) -> Floats:
        mapped = np.load(self.cached, mmap_mode="r" if self.clip.span else None)
        return np.asarray(self.clip.cut(mapped, self.sample_rate), np.float32)

    def piece(self, start: float, end: float) -> "Recording":
        """A part of it, in seconds from its own start."""
        origin = self.clip.span[0] if self.clip.span else 0.0
        return replace(
            self,
            clip=replace(self.clip, span=(origin + start, origin + end)),
            seconds=end - start,
            speech_seconds=min(self.speech_seconds, end - start),
            digest=b"%s%d" % (self.digest, round(start * self.sample_rate)),
        )


def cache_folder() -> Path:
    return private_cache("decoded")


def decode(clips: Sequence[Clip], sample_rate: int) -> tuple[list[Recording], list[str]]:
    """The usable clips, and a line for each of the others that says what is wrong with it."""
    by_file: dict[Path, list[Clip]] = defaultdict(list)
    for clip in clips:
        by_file[clip.file].append(clip)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        folder = cache_folder()
        results = pool.map(lambda same: _decode_file(same, sample_rate, folder), by_file.values())
        outcomes = [
            item for each in progress(results, "Decoding", total=len(by_file), unit="file") for item in each
        ]
    except OSError as error:
        raise DataError(
            f"Cannot write the audio cache ({error}). Set EHTNN_CACHE to a folder that has room."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
    return [item for item in outcomes if isinstance(item, Recording)], [
        i for i in outcomes if isinstance(i, str)
    ]


def at_rate(recordings: Sequence[Recording], sample_rate: int) -> list[Recording]:
    """The same clips, decoded again from their files if they are at another rate."""
    files = {item.clip.file for item in recordings if item.sample_rate != sample_rate}
    cached = {file: _through_cache(file, sample_rate, cache_folder())[0] for file in files}
    return [
        replace(item, cached=cached.get(item.clip.file, item.cached), sample_rate=sample_rate)
        for item in recordings
    ]


def from_samples(sounds: Sequence[Floats], clip: Clip) -> list[Recording]:
    """Audio that we made, as spans of one file in the cache."""
    whole, ends = np.concatenate(sounds, dtype=np.float16), np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
    cached = cache_folder() / f"{hashlib.sha256(whole.tobytes()).hexdigest()[:32]}.npy"
    _store(whole, cached)
    samples = whole.astype(np.float32)
    outcomes = (
        _describe(replace(clip, span=span), samples, cached, SAMPLE_RATE) for span in pairwise(ends.tolist())
    )
    return [item for item in outcomes if isinstance(item, Recording)]


def _decode_file(clips: list[Clip], sample_rate: int, folder: Path) -> list[Recording | str]:
    try:
        cached, whole = _through_cache(clips[0].file, sample_rate, folder)
    except AudioError as error:
        return [str(error)] * len(clips)
    return [_describe(clip, whole, cached, sample_rate) for clip in clips]


def _describe(clip: Clip, whole: Floats, cached: Path, sample_rate: int) -> Recording | str:
    try:
        samples = clip.cut(whole, sample_rate)
    except AudioError as error:
        return str(error)
    if reason := why_unusable(clip, samples, sample_rate):
        return reason
    start, end, pause = find_speech(samples, sample_rate)
    digest = hashlib.sha256(samples.tobytes()).digest()[:16]
    seconds, speech_seconds = len(samples) / sample_rate, (end - start) / sample_rate
    return Recording(clip, cached, sample_rate, seconds, speech_seconds, digest, pause / sample_rate)


def why_unusable(clip: Clip, samples: Floats, sample_rate: int) -> str | None:
    if len(samples) < _SHORTEST_SECONDS * sample_rate:
        return f"{clip.file}: it is too short to hear."
    return f"{clip.file}: it is inaudible." if clip.label != SILENCE and is_inaudible(samples) else None


def _through_cache(file: Path, sample_rate: int, folder: Path) -> tuple[Path, Floats]:
    try:
        stat = file.stat()
    except (OSError, ValueError) as error:
        raise AudioError(f"{file}: {getattr(error, 'strerror', error)}.") from error
    identity = (
        _CACHE_VERSION,
        file.resolve(),
        stat.st_size,
        stat.st_mtime_ns,
        stat.st_ctime_ns,
        sample_rate,
    )
    cached = folder / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}.npy"
    with suppress(FileNotFoundError, ValueError, EOFError):
        return cached, np.load(cached).astype(np.float32)
    # Half precision halves the cache, and its error lies below the range that the network looks at.
    samples = read_audio(file, sample_rate).astype(np.float16)
    _store(samples, cached)
    return cached, samples.astype(np.float32)


def _store(samples: np.ndarray, cached: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as partial:
        np.save(partial, samples)
    Path(partial.name).replace(cached)
