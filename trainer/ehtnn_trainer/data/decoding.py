"""Decoding each file once, in parallel, and noting what is in each of its clips."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from math import ceil

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.corpora import Clip
from ehtnn.corpora.clip_audio import LONGEST_CLIP_SECONDS, by_file, checked_place, silence_problem
from ehtnn.corpora.copies import digest_of
from ehtnn.errors import AudioError, DataError
from ehtnn.inference.vad import find_speech
from ehtnn.text import printable
from ehtnn.tree import RESERVED_LABELS, UNKNOWN
from ehtnn_exporter.progress import progress
from ehtnn_trainer.cores import in_threads
from ehtnn_trainer.data.sample_cache import CachedSamples, SampleCache

SAMPLE_RATE = 16_000

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True, slots=True)
class Recording:
    """A decoded clip. Its samples stay on disk, so a corpus can be larger than memory."""

    clip: Clip
    cached: CachedSamples
    sample_rate: int
    seconds: float
    speech_seconds: float
    """From the start of its speech to the end, by the VAD."""
    digest: bytes
    """The same for the same samples under any name."""
    longest_pause_seconds: float = 0.0

    @property
    def label(self) -> str:
        return self.clip.label

    def is_running_speech(self, mode: Mode) -> bool:
        """Whether it is other speech that fills a window, so that training can crop it anywhere."""
        return self.label == UNKNOWN and self.speech_seconds >= mode.window_seconds

    def samples(self) -> Floats:
        """Mono float32, read from the cache."""
        return self.cached.read(self.clip.within(self.cached.length, self.sample_rate))

    def excerpt(self, start: float, end: float) -> "Recording":
        """A part of it, in seconds from its own start."""
        origin = self.clip.span[0] if self.clip.span else 0.0
        return replace(
            self,
            clip=self.clip._replace(span=(origin + start, origin + end)),
            seconds=end - start,
            speech_seconds=min(self.speech_seconds, end - start),
            digest=b"%s%d" % (self.digest, round(start * self.sample_rate)),
        )


def decode(clips: Sequence[Clip], sample_rate: int) -> tuple[list[Recording], list[str]]:
    """The usable clips, and a line for each of the others that says what is wrong with it.

    Samples are mono, at `sample_rate` hertz. Raises `DataError` if the cache cannot be written.
    """
    files = by_file(clips)
    try:
        cache = SampleCache()
        results = in_threads(lambda same: _decode_file(same, sample_rate, cache), files)
        outcomes = [*chain.from_iterable(progress(results, "Decoding", total=len(files), unit="file"))]
    except OSError as error:
        raise DataError(
            f"Cannot write the audio cache ({error}). Set EHTNN_CACHE to a folder that has room."
        ) from error
    usable = [item for item in outcomes if isinstance(item, Recording)]
    return usable, [item for item in outcomes if isinstance(item, str)]


def at_rate(recordings: Sequence[Recording], sample_rate: int) -> list[Recording]:
    """The same clips, decoded again from their files if they are at another rate."""
    cache, files = SampleCache(), by_file(x.clip for x in recordings if x.sample_rate != sample_rate)
    cached = {same[0].file: cache.of_file(same, sample_rate) for same in files}
    return [
        replace(item, cached=cached.get(item.clip.file, item.cached), sample_rate=sample_rate)
        for item in recordings
    ]


def from_samples(sounds: Sequence[Floats], clip: Clip) -> list[Recording]:
    """Audio that we made, as spans of one file in the cache."""
    cached, ends = SampleCache().of_sounds(sounds), np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
    outcomes = (_describe(clip._replace(span=span), cached, SAMPLE_RATE) for span in pairwise(ends.tolist()))
    return [item for item in outcomes if isinstance(item, Recording)]


def _decode_file(clips: list[Clip], sample_rate: int, cache: SampleCache) -> list[Recording | str]:
    try:
        cached = cache.of_file(clips, sample_rate)
    except AudioError as error:
        return [str(error)] * len(clips)
    parts = (part for clip in clips for part in _background_in_parts(clip, cached.length / sample_rate))
    return [_describe(part, cached, sample_rate) for part in parts]


def _background_in_parts(clip: Clip, file_seconds: float) -> Iterator[Clip]:
    """Background speech and noise can last for hours, which would not fit in memory at once."""
    start, end = (min(x, file_seconds) for x in clip.span or (0, file_seconds))
    count = ceil((end - start) / (LONGEST_CLIP_SECONDS - 1))
    if count <= 1 or clip.label not in RESERVED_LABELS:
        yield clip
    else:
        yield from (
            clip._replace(span=span) for span in pairwise(np.linspace(start, end, count + 1).tolist())
        )


def _describe(clip: Clip, cached: CachedSamples, sample_rate: int) -> Recording | str:
    try:
        place = checked_place(clip, cached.length, sample_rate)
    except AudioError as error:
        return str(error)
    samples = cached.read(place)
    if problem := silence_problem(clip, samples):
        return problem
    start, end, pause = find_speech(samples, sample_rate)
    seconds, digest = len(samples) / sample_rate, digest_of(samples)
    return Recording(
        clip, cached, sample_rate, seconds, (end - start) / sample_rate, digest, pause / sample_rate
    )


def report_skipped(skipped: Sequence[str], most: int = 10) -> None:
    """Log the first `most` lines as warnings, and count the rest."""
    for line in skipped[:most]:
        log.warning("Skipped %s", printable(line))
    if len(skipped) > most:
        log.warning("Skipped %d more.", len(skipped) - most)
