"""The one record that every corpus reader yields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ehtnn.audio import Floats
from ehtnn.errors import AudioError
from ehtnn.router import joined_label
from ehtnn.tree import RESERVED_LABELS

ONE_COLUMN = ("label",)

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
    parts: tuple[str, ...] = ()
    """With several label columns, the value in each; `label` joins them. An empty one is absent."""
    metadata: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Its table's other cells, by lower-case column name."""

    def value(self, column: int) -> str:
        """A reserved label holds for every column."""
        return self.parts[column] if self.parts else self.label

    def relabelled(self, values: Sequence[str]) -> "Clip":
        label = joined_label(values)
        parts = tuple(values) if len(values) > 1 and label not in RESERVED_LABELS else ()
        return self if (label, parts) == (self.label, self.parts) else replace(self, label=label, parts=parts)

    @property
    def values(self) -> tuple[str, ...]:
        return self.parts or (self.label,)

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
    columns: tuple[str, ...] = ONE_COLUMN
    """The label columns, spelt as the user named them."""

    def without_test_list(self) -> "Corpus":
        clips = [clip for clip in self.clips if clip.split != "test"]
        note = f"The {len(self.clips) - len(clips)} clips on the corpus's test list were not used."
        return replace(self, clips=clips, notes=[*self.notes, note]) if len(clips) < len(self.clips) else self
