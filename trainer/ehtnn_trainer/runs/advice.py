"""What a user should know of a model that has just been trained, most important first."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ehtnn.bundle.manifest import Manifest
from ehtnn.text import table
from ehtnn.tree import UNKNOWN
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.families.base import Family

_GOOD_RECALL = 0.9
_NOTABLE_FALL = 0.05


class RecallChange(NamedTuple):
    """Of one label, on the same held-out clips, by an update."""

    clips: int
    before: float | None
    """None for a new label."""
    after: float

    @property
    def has_fallen(self) -> bool:
        """By over 5 points and over one clip, since a small run holds out only a few of each label."""
        fall = (self.before or 0) - self.after
        return fall > _NOTABLE_FALL and round(fall * self.clips) > 1


def changes_table(changes: Mapping[str, RecallChange]) -> str:
    """As text, with a row for each label."""
    rows = [
        [label, item.clips, "new" if item.before is None else f"{item.before:.1%}", f"{item.after:.1%}"]
        for label, item in changes.items()
    ]
    return table([["label", "clips", "recall before", "after"], *rows])


def false_accepts_table(rates: Mapping[str, float]) -> str:
    """As text, with a row for each label."""
    rows = [[label, f"{rate:.2f}"] for label, rate in rates.items()]
    return table([["label", "expected false accepts an hour"], *rows])


def advice(
    family: Family,
    manifest: Manifest,
    dataset: Dataset,
    held_out: Evaluation | None,
    changes: Mapping[str, RecallChange],
) -> Iterator[str]:
    """Short notes. The command prints the first two, and the report has them all."""
    if not family.rejects(dataset) and not any(UNKNOWN in labels for labels in dataset.counts.values()):
        yield (
            f"With no {UNKNOWN} clips, this model gives one of its labels to any word or noise. "
            "Add --negatives and --noise."
        )
    if held_out and held_out.scores.accuracy <= held_out.baseline.accuracy < 1:
        yield "This model is no more accurate than always guessing the largest class. Do not rely on it."
    if fallen := [label for label, x in changes.items() if x.has_fallen]:
        yield f"Recall fell by over 5 points for: {', '.join(fallen)}. Record more of each, and update again."
    if facts := manifest.provenance.get("thresholds"):
        yield _threshold_note(facts)
    is_weak = held_out is not None and held_out.scores.macro_recall < _GOOD_RECALL
    yield from family.suggestions(dataset, manifest, is_weak=is_weak)


def _threshold_note(facts: Mapping[str, Any]) -> str:
    if facts["set_on"] == "held-out speech":
        accepts, hours = facts["false_accepts_in_it"], facts["speech_hours"]
        note = f"The thresholds give {accepts} false accepts in {hours} hours of held-out background speech."
        return note + " A lower --sensitivity gives fewer." * (accepts > hours)
    return "The rate of false accepts is unmeasured. Hours of speech, given with --negatives, would set it."
