"""A small corpus, decoded into memory."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from ehtnn.audio.samples import Floats
from ehtnn.corpora.clip import Clip, count_labels
from ehtnn.corpora.clip_audio import read_samples, silence_problem
from ehtnn.corpora.copies import conflict_notes, digest_of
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
    for clip, samples in read_samples(corpus.clips, sample_rate):
        if isinstance(samples, AudioError):
            skipped.append(str(samples))
        elif problem := silence_problem(clip, samples):
            skipped.append(problem)
        else:
            clips.append((clip, samples))
    require_every_label(corpus.clips, (clip for clip, _ in clips), skipped)
    notes = [*corpus.notes, *([f"Unusable clips were skipped: {len(skipped)}."] if skipped else [])]
    notes += conflict_notes((digest_of(samples), clip.label) for clip, samples in clips)
    return Loaded(clips, notes, skipped + [f"{folder}: it is empty." for folder in corpus.empty_folders])


def require_every_label(listed: Iterable[Clip], usable: Iterable[Clip], skipped: Sequence[str]) -> None:
    """Raise `DataError` if a label lost all its clips. `skipped` has a line for each unusable clip."""
    if emptied := set(chain(*count_labels(listed))) - set(chain(*count_labels(usable))):
        raise DataError(
            f"No usable clip is left for: {', '.join(sorted(emptied))}. Mend the files, or drop the label. "
            f"The first that was skipped is {skipped[0]}"
        )
