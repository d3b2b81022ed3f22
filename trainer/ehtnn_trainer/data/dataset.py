"""From a user's data to recordings that are ready to train on."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ehtnn.bundle.manifest import Mode, ProposerSettings
from ehtnn.corpora import Clip, Corpus
from ehtnn.corpora.background import background_files
from ehtnn.corpora.clip import ONE_COLUMN
from ehtnn.corpora.copies import conflict_notes
from ehtnn.corpora.loading import require_every_label
from ehtnn.errors import DataError
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS, UNKNOWN
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording, decode, report_skipped
from ehtnn_trainer.data.labels import check_labels
from ehtnn_trainer.data.selection import row_filter
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import Split
from ehtnn_trainer.data.windowing import in_parts
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import DataSettings

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Pool:
    """Decoded clips, before any split."""

    recordings: list[Recording]
    columns: tuple[str, ...]
    notes: list[str]
    skipped: list[str]
    """A line for each unusable clip, with its path."""
    calibration_negatives: Sequence[Recording] = ()
    """Background audio that is never trained on, to set thresholds by."""


@dataclass(frozen=True)
class Dataset:
    """What a family of model trains on. `split.held_out` is empty in a refit."""

    split: Split
    columns: tuple[str, ...]
    """Each gets a tree."""
    mode: Mode
    proposer: ProposerSettings
    notes: list[str]
    skipped: list[str]
    calibration_negatives: Sequence[Recording]
    added: int = 0
    """How many of the training clips are ehtnn's own negatives."""
    unlabelled: Sequence[Recording] = ()
    """For a teacher to label."""
    generated: Mapping[str, int] = field(default_factory=dict)
    """For each reserved label, how many examples the family has besides the clips."""

    @property
    def speaker_counts(self) -> dict[str, dict[str, int]]:
        """Named training speakers by column and label."""
        clips, counts = [item.clip for item in self.split.training if item.clip.group], {}
        for index, column in enumerate(self.columns):
            pairs = {(clip.value(index), clip.group) for clip in clips}
            counts[column] = dict(sorted(Counter(value for value, _ in pairs).items()))
        return counts

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Training clips by column and label."""
        counts = count_values(self.split.training, self.columns)
        return {
            x: dict(sorted((Counter(own) + Counter(self.generated)).items())) for x, own in counts.items()
        }

    @cached_property
    def examples(self) -> Split:
        """What the nodes learn from: the clips, or their parts if they are cut."""
        if not self.mode.cuts_columns:
            return self.split
        training, held_out = (
            in_parts(side, len(self.columns), self.mode)
            for side in (self.split.training, self.split.held_out)
        )
        return replace(self.split, training=training, held_out=held_out)


def count_values(recordings: Sequence[Recording], columns: Sequence[str]) -> dict[str, dict[str, int]]:
    """Clips by column and label, with the labels sorted."""
    return {
        column: dict(sorted(Counter(item.clip.value(index) for item in recordings).items()))
        for index, column in enumerate(columns)
    }


def with_unlabelled(dataset: Dataset, sources: Sources) -> Dataset:
    """Copies of held-out clips are left out, or the scores would not be for unseen audio."""
    if not sources.unlabelled:
        return dataset
    recordings, skipped = decode(
        [Clip(file, UNKNOWN) for file in background_files(sources.unlabelled)], SAMPLE_RATE
    )
    report_skipped(skipped)
    held_out = {item.cached for item in [*dataset.split.held_out, *dataset.calibration_negatives]}
    copies = {item.digest for item in dataset.split.held_out}
    unseen = [item for item in recordings if item.cached not in held_out and item.digest not in copies]
    return replace(dataset, unlabelled=unseen, skipped=dataset.skipped + skipped)


def load_pool(corpus: Corpus, settings: DataSettings) -> Pool:
    """Decode a corpus. Raises `DataError` if its labels cannot make a model, or one has no usable clip."""
    if unfilled := corpus.unfilled_labels():
        raise DataError(unfilled[0])
    report_skipped([f"{path}: {reason}." for path, reason in corpus.left_out.items()], most=3)
    columns = range(len(corpus.columns))
    # Whether one label of the user's is enough depends on the family, which may bring negatives.
    check_labels([{*RESERVED_LABELS, *(clip.value(index) for clip in corpus.clips)} for index in columns], {})
    row_filter(corpus.clips, settings)  # A mistake in it is better found before the decoding.
    recordings, skipped = decode(corpus.clips, SAMPLE_RATE)
    report_skipped(skipped)
    notes = [*corpus.notes, *([f"Unusable clips were skipped: {len(skipped)}."] if skipped else [])]
    notes += conflict_notes((item.digest, item.label) for item in recordings)
    require_every_label(corpus.clips, (item.clip for item in recordings), skipped)
    return Pool(recordings, corpus.columns, notes, skipped)


def make_dataset(
    pool: Pool, split: Split, mode: Mode, proposer: ProposerSettings, settings: DataSettings
) -> Dataset:
    """Apply `keep`, `drop` and `column_mode` to a split of the pool."""
    notes, labels = [*pool.notes], _values(split.training + split.held_out)
    if untrained := sorted(labels - _values(split.training)):
        raise DataError(
            f"Every clip of {', '.join(untrained)} is on the validation list. Add training clips."
        )
    passes = row_filter([item.clip for item in pool.recordings], settings)
    training = [item for item in split.training if passes(item.clip)]
    if emptied := sorted(labels - _values(training)):
        raise RecipeError(f"keep and drop leave no clip to train on for: {', '.join(emptied)}. Loosen them.")
    if len(training) < len(split.training):
        notes.append(f"Training clips that keep and drop left out: {len(split.training) - len(training)}.")
    split, columns = replace(split, training=training), pool.columns
    if len(columns) == 1 or settings.column_mode == "joined":
        split, columns = (
            replace(split, training=_joined(training), held_out=_joined(split.held_out)),
            ONE_COLUMN,
        )
    for label in sorted(labels):
        if (reserved := f"_{label_key(label)}_") in RESERVED_LABELS:
            notes.append(f"{label!r} is an ordinary label, which `listen` reports. Did you mean {reserved}?")
    return Dataset(
        split, columns, mode, proposer, notes + split.notes, pool.skipped, pool.calibration_negatives
    )


def _values(recordings: Sequence[Recording]) -> set[str]:
    return {value for item in recordings for value in item.clip.values}


def _joined(recordings: Sequence[Recording]) -> list[Recording]:
    return [
        replace(item, clip=item.clip._replace(parts=())) if item.clip.parts else item for item in recordings
    ]
