"""The one record that every corpus reader yields."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ehtnn.audio import Floats
from ehtnn.errors import AudioError

Split = Literal["train", "validation", "test"]


@dataclass(frozen=True, slots=True)
class Clip:
    file: Path
    label: str
    group: str | None = None
    """Clips of one group, usually one speaker, stay on one side of a split."""
    span: tuple[float, float] | None = None
    """The start and end in seconds, if the clip is part of its file."""
    split: Split | None = None
    """Where the corpus's own lists put it."""

    def cut(self, whole_file: Floats, sample_rate: int) -> Floats:
        if self.span is None:
            return whole_file
        start, end = (round(seconds * sample_rate) for seconds in self.span)
        if start >= len(whole_file):
            raise AudioError(f"{self.file}: it ends before the clip's start at {self.span[0]:g} seconds.")
        return whole_file[start:end]


@dataclass(frozen=True)
class Corpus:
    clips: list[Clip]
    notes: list[str] = field(default_factory=list)
    """What a reader of the results should know. They go into the bundle, so they name no file or speaker."""
    empty_folders: list[Path] = field(default_factory=list)
    """Folders where a label's should be, with no audio in them."""

    def trainable_clips(self) -> list[Clip]:
        """All but those on the corpus's own test list."""
        return [clip for clip in self.clips if clip.split != "test"]
