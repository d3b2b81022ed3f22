"""The samples of clips, and what makes a clip unusable. Each file is decoded once, in bounded memory."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from ehtnn.audio.files import read_chunks
from ehtnn.audio.samples import Floats, is_inaudible
from ehtnn.corpora.clip import Clip
from ehtnn.errors import AudioError
from ehtnn.tree import RESERVED_LABELS, SILENCE

SHORTEST_CLIP_SECONDS, LONGEST_CLIP_SECONDS = 0.05, 1_200
_SAME_SECONDS = 0.03


def by_file(clips: Iterable[Clip]) -> list[list[Clip]]:
    """The clips, grouped by their file, in the order of each file's first clip."""
    groups = defaultdict(list)
    for clip in clips:
        groups[str(clip.location)].append(clip)
    return list(groups.values())


def file_chunks(clips: Sequence[Clip], sample_rate: int) -> Iterator[Floats]:
    """The file that all these clips share, as mono chunks at `sample_rate` hertz.

    Raises `AudioError` if it is unreadable or truncated, or as soon as it proves too long to be a clip.
    """
    is_one_clip, length = all(x.span is None and x.label not in RESERVED_LABELS for x in clips), 0
    refuse_pipe(clips[0].file)
    with closing(read_chunks(clips[0].file, sample_rate, only_whole=True)) as chunks:
        for chunk in chunks:
            if (length := length + len(chunk)) > LONGEST_CLIP_SECONDS * sample_rate and is_one_clip:
                check_length(clips[0], length / sample_rate)
            yield chunk


def refuse_pipe(file: Path) -> None:
    """Raise `AudioError` for a pipe or a device, since reading one may never end."""
    if os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file)):
        raise AudioError(f"{file}: it is a pipe or a device. Save its sound in a file.")


def part_of(clip: Clip, chunk: Floats, origin: int, sample_rate: int) -> Floats:
    """What a clip has of a chunk that starts `origin` samples into its file. It may be nothing."""
    start, end = (round(min(x * sample_rate, sys.maxsize)) - origin for x in clip.span or (0, sys.maxsize))
    return chunk[max(0, start) : max(0, end)]


def read_samples(clips: Iterable[Clip], sample_rate: int) -> Iterator[tuple[Clip, Floats | AudioError]]:
    """Each clip, file by file, with its mono samples at `sample_rate` hertz or the reason why it has none."""
    for same in by_file(clips):
        parts, length = [list[Floats]() for _ in same], 0
        try:
            for chunk in file_chunks(same, sample_rate):
                for clip, kept in zip(same, parts, strict=True):
                    seconds = length / sample_rate - (clip.span[0] if clip.span else 0)
                    may_fit = seconds <= LONGEST_CLIP_SECONDS or clip.label in RESERVED_LABELS
                    if may_fit and len(part := part_of(clip, chunk, length, sample_rate)):
                        kept.append(part.copy() if clip.span else part)
                length += len(chunk)
        except AudioError as error:
            yield from ((clip, error) for clip in same)
            continue
        for clip, kept in zip(same, parts, strict=True):
            try:
                checked_place(clip, length, sample_rate)
            except AudioError as error:
                yield clip, error
            else:
                yield clip, np.concatenate(kept)


def checked_place(clip: Clip, file_samples: int, sample_rate: int) -> slice:
    """Where a clip lies in its file. Raises `AudioError` if it is not there, too short or too long."""
    start, end = clip.span or (0, 0)
    if start > 2 * _SAME_SECONDS and abs(end - start - file_samples / sample_rate) < _SAME_SECONDS:
        raise AudioError(
            f"{clip.file}: it is as long as its span, {start:g} to {end:g} seconds, so it seems to be "
            "cut out already. If so, remove the columns start and end."
        )
    place = clip.within(file_samples, sample_rate)
    check_length(clip, (place.stop - place.start) / sample_rate)
    return place


def check_length(clip: Clip, seconds: float) -> None:
    """Background speech and noise may be of any length."""
    if seconds < SHORTEST_CLIP_SECONDS:
        raise AudioError(f"{clip.file}: it is too short: a clip needs {SHORTEST_CLIP_SECONDS:g} seconds.")
    if seconds > LONGEST_CLIP_SECONDS and clip.label not in RESERVED_LABELS:
        raise AudioError(
            f"{clip.file}: a clip can last up to {LONGEST_CLIP_SECONDS // 60} minutes. "
            "Cut it up, or mark its parts in a label file or in a table with the columns start and end."
        )


def silence_problem(clip: Clip, samples: Floats) -> str | None:
    """A message if the clip is digital silence, unless that is its label."""
    return f"{clip.file}: it is inaudible." if clip.label != SILENCE and is_inaudible(samples) else None
