"""The one record that every corpus reader yields."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from ehtnn.audio.samples import Floats
from ehtnn.errors import AudioError
from ehtnn.inference.router import joined_label
from ehtnn.tree import RESERVED_LABELS

ONE_COLUMN = ("label",)
NO_METADATA: Mapping[str, str] = {}

Split = Literal["train", "validation", "test"]
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


class Clip(NamedTuple):
    location: str | Path
    """Of its file. Making a `Path` takes longer than reading a table's row, so that waits for `file`."""
    label: str
    group: str | None = None
    """Clips of one group, a speaker or a source recording, stay on one side of a split."""
    span: tuple[float, float] | None = None
    """The start and end in seconds, if the clip is part of its file."""
    split: Split | None = None
    """Where the corpus's own lists put it."""
    parts: tuple[str, ...] = ()
    """With several label columns, the value in each; `label` joins them. An empty one is absent."""
    metadata: Mapping[str, str] = NO_METADATA
    """Its table's other cells, by lower-case column name."""

    @property
    def file(self) -> Path:
        return Path(self.location)

    def value(self, column: int) -> str:
        """A reserved label holds for every column."""
        return self.parts[column] if self.parts else self.label

    def relabelled(self, values: Sequence[str]) -> "Clip":
        """The same clip, with these values in the label columns."""
        label, parts = label_and_parts(values)
        return self._replace(label=label, parts=parts)

    @property
    def values(self) -> tuple[str, ...]:
        return self.parts or (self.label,)

    def within(self, file_samples: int, sample_rate: int) -> slice:
        """Where it lies in a file of that length. Raises `AudioError` if the file ends before it."""
        if self.span is None:
            return slice(0, file_samples)
        start, end = (round(min(seconds * sample_rate, file_samples)) for seconds in self.span)
        if start == file_samples:
            raise AudioError(f"{self.file}: it ends before the clip's start at {self.span[0]:g} seconds.")
        return slice(start, end)

    def cut(self, whole_file: Floats, sample_rate: int) -> Floats:
        """Its part of its file's samples, which are at `sample_rate` hertz."""
        return whole_file[self.within(len(whole_file), sample_rate)]


def label_and_parts(values: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """A `Clip`'s `label` and `parts`, from its value in each label column."""
    label = joined_label(values)
    return label, tuple(values) if len(values) > 1 and label not in RESERVED_LABELS else ()


def count_labels(clips: Iterable[Clip]) -> Counter[tuple[str, ...]]:
    """Clips by their values in the label columns."""
    pairs = Counter(map(attrgetter("label", "parts"), clips))
    return Counter({parts or (label,): count for (label, parts), count in pairs.items()})


def relabelled(clips: list[Clip], new_value: Callable[[str], str]) -> list[Clip]:
    """The clips, with `new_value` applied in each column. One with a value that becomes empty is left out."""
    changes = {old: new for old in count_labels(clips) if (new := tuple(map(new_value, old))) != old}
    if not changes:
        return clips
    pairs = ((clip, changes.get(clip.values)) for clip in clips)
    return [clip.relabelled(new) if new else clip for clip, new in pairs if new is None or all(new)]


def split_in(name: str) -> Split | None:
    """The split that a name such as train_data mentions, if it mentions just one."""
    found = {SPLIT_NAMES[word] for word in re.split(r"[^a-z]+", name.casefold()) if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None
