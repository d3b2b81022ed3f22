"""The clips that were read from some folders and tables, with an account of what was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from ehtnn.audio.label_folders import label_of_folder
from ehtnn.corpora.clip import ONE_COLUMN, Clip, Split, count_labels
from ehtnn.corpora.copies import copies_among
from ehtnn.errors import DataError
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS


class NoLabels(DataError):
    """A table or folder in which a reader finds no labels. Another reading of the data may still do."""


@dataclass(frozen=True)
class Corpus:
    clips: list[Clip]
    notes: list[str] = field(default_factory=list)
    """What a reader of the results should know. They go into the bundle, so they name no file or speaker."""
    columns: tuple[str, ...] = ONE_COLUMN
    """The label columns, spelt as the user named them."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file or folder that gave no clip, by its path. `notes` counts them."""
    empty_folders: list[Path] = field(default_factory=list)
    """Folders where a label's should be, with nothing in them."""
    annotations: list[Path] = field(default_factory=list)
    """The tables, lists and label files that were read."""

    def on_side(self, split: Split) -> "Corpus":
        """The same, with every clip in that split."""
        clips = [clip._replace(split=split) for clip in self.clips]
        return replace(self, clips=clips, empty_folders=self.empty_folders if split == "train" else [])

    def unfilled_labels(self) -> list[str]:
        """An error message for each empty folder whose label has no clips anywhere else either."""
        known = {*RESERVED_LABELS, *map(label_key, chain(*count_labels(self.clips)))}
        return [
            f"{folder} is empty, which stops training. Put that label's clips in it, or remove it."
            for folder in self.empty_folders
            if label_key(label_of_folder(folder.name)) not in known
        ]

    def without_test_list(self) -> "Corpus":
        """Without the corpus's own test split, and without copies of its clips under other names.

        Raises `DataError` if it has no other clips.
        """
        clips, tested = self._sides()
        if not tested:
            return self
        if not clips:
            raise DataError("Every clip is in the test split, which is never trained on. Add training clips.")
        notes = [*self.notes, f"The {len(tested)} clips on the corpus's test list were not used."]
        if copies := copies_among(clips, tested):
            rest = [clip for index, clip in enumerate(clips) if index not in copies]
            if count_labels(rest).keys() == count_labels(clips).keys():
                clips, outcome = rest, "and so were left out"
            else:
                outcome = "which flatters a test; some label has no others"
            notes.append(f"Training clips that are also on the test list, {outcome}: {len(copies)}.")
        return replace(self, clips=clips, notes=notes + _shared_speakers(clips, tested))

    def test_list(self) -> "Corpus":
        """The corpus's own test split, with notes on what it shares with the rest; or all, if it has none."""
        others, tested = self._sides()
        if not tested or not others:
            return self
        notes = [*self.notes, "Only the clips on the corpus's test list were scored."]
        if copies := copies_among(others, tested):
            notes.append(
                f"Training clips that are also on the test list: {len(copies)}. "
                "They flatter the scores of a model that learnt from them."
            )
        return replace(self, clips=tested, notes=notes + _shared_speakers(others, tested))

    def _sides(self) -> tuple[list[Clip], list[Clip]]:
        tested = [clip for clip in self.clips if clip.split == "test"]
        return [clip for clip in self.clips if clip.split != "test"], tested


def joined(parts: Sequence[Corpus]) -> Corpus:
    """One corpus, with the label columns of the first part that has labels of the user's own."""
    own = (part for part in parts if any(clip.label not in RESERVED_LABELS for clip in part.clips))
    return Corpus(
        [clip for part in parts for clip in part.clips],
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        next((part.columns for part in own), ONE_COLUMN),
        {path: reason for part in parts for path, reason in part.left_out.items()},
        [folder for part in parts for folder in part.empty_folders],
        [file for part in parts for file in part.annotations],
    )


def _shared_speakers(clips: Iterable[Clip], tested: Iterable[Clip]) -> list[str]:
    shared = len({clip.group for clip in tested} & {clip.group for clip in clips} - {None})
    note = f"Speakers on its test list who have other clips too, which flatters a test: {shared}."
    return [note] if shared else []
