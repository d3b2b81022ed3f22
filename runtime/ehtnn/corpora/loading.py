"""A small corpus, decoded into memory."""

from typing import NamedTuple

from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats
from ehtnn.corpora.clip import Clip
from ehtnn.corpora.reading import Data, read_corpus
from ehtnn.errors import AudioError, DataError


class Loaded(NamedTuple):
    clips: list[tuple[Clip, Floats]]
    """Each usable clip, with its mono float32 samples."""
    notes: list[str]
    """What was left out or assumed. They name no file, so they may go into a bundle."""
    skipped: list[str]
    """A line for each unusable clip, with its path and the cause."""


def load_clips(data: Data, sample_rate: int) -> Loaded:
    """The clips in one or more folders or tables, at `sample_rate` hertz, without any test split.

    Raises `DataError` if the data cannot be read, or if a label is left with no usable clip.
    """
    corpus, clips, skipped = read_corpus(data).without_test_list(), [], []
    for clip in corpus.clips:
        try:
            clips.append((clip, clip.cut(read_audio(clip.file, sample_rate), sample_rate)))
        except AudioError as error:
            skipped.append(str(error))
    if emptied := {clip.label for clip in corpus.clips} - {clip.label for clip, _ in clips}:
        raise DataError(f"No usable clip is left for: {', '.join(sorted(emptied))}. {skipped[0]}")
    return Loaded(clips, corpus.notes, skipped)
