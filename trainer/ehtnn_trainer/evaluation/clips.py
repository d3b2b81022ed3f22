"""Scoring a model on labelled data, end to end through the runtime. It needs no Keras."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ehtnn import Model
from ehtnn.audio.samples import Floats
from ehtnn.corpora import Clip, Data
from ehtnn.metrics import Scores, largest_class_baseline, score
from ehtnn.text import table
from ehtnn.tree import SILENCE, UNKNOWN, Node
from ehtnn_trainer.evaluation.outcomes import (
    NodeScore,
    Outcome,
    score_nodes,
    speaker_interval,
    weighted_accuracy,
)
from ehtnn_trainer.evaluation.scored_clips import Readable


@dataclass(frozen=True)
class Evaluation:
    """Every system is scored by this."""

    scores: Scores
    baseline: Scores
    """For always answering with the largest class."""
    interval: tuple[float, float] | None
    """Of the accuracy, at 95%, over speakers."""
    columns: Mapping[str, Scores]
    """With several label columns, the scores of each."""
    nodes: Mapping[str, NodeScore]
    weighted_accuracy: float
    outcomes: Sequence[Outcome] = field(repr=False)
    notes: Sequence[str] = ()
    skipped: Sequence[str] = ()

    @staticmethod
    def of(
        outcomes: Sequence[Outcome],
        roots: Iterable[Node],
        notes: Sequence[str] = (),
        skipped: Sequence[str] = (),
    ) -> "Evaluation":
        truth, nodes = [item.clip.label for item in outcomes], score_nodes(outcomes, list(roots))
        names = outcomes[0].prediction.columns
        columns = {
            name: score(
                [item.clip.value(index) for item in outcomes],
                [item.prediction._replace(label=item.prediction.columns[name]) for item in outcomes],
            )
            for index, name in enumerate(names if len(names) > 1 else ())
        }
        scores, baseline = score(truth, [item.prediction for item in outcomes]), largest_class_baseline(truth)
        interval, wa = speaker_interval(outcomes), weighted_accuracy(nodes)
        return Evaluation(scores, baseline, interval, columns, nodes, wa, outcomes, notes, skipped)

    def as_json(self) -> dict[str, Any]:
        return asdict(self.scores) | {
            "interval": self.interval,
            "baseline": {key: value for key, value in asdict(self.baseline).items() if key != "classes"},
            "columns": {name: asdict(scores) for name, scores in self.columns.items()},
            "weighted_accuracy": self.weighted_accuracy,
            "nodes": {name: asdict(node) for name, node in self.nodes.items()},
            "skipped": self.skipped,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        both = (self.scores, self.baseline)
        summary = [
            ["all columns at once" if self.columns else "", "model", "largest class"],
            ["accuracy", *(f"{item.accuracy:.1%}" for item in both)],
            ["macro recall", *(f"{item.macro_recall:.1%}" for item in both)],
            ["macro F1", *(f"{item.macro_f1:.1%}" for item in both)],
            [
                f"worst class ({self.scores.worst_class})",
                *(f"{item.worst_class_recall:.1%}" for item in both),
            ],
            *([f"accuracy of {name}", f"{item.accuracy:.1%}", ""] for name, item in self.columns.items()),
        ]
        tables = [
            [[name, "clips", "recall", "precision"]]
            + [
                [label, str(item.clips), f"{item.recall:.1%}", f"{item.precision:.1%}"]
                for label, item in scores.classes.items()
            ]
            for name, scores in (self.columns or {"label": self.scores}).items()
        ]
        return "\n\n".join(map(table, [*tables, summary]))


def predict(model: Model, clip: Clip, samples: Floats) -> Outcome:
    prediction, logits = model.explain(samples)
    if model.manifest.spots_phrases and clip.label == SILENCE and prediction.label != SILENCE:
        clip = clip.relabelled([UNKNOWN])  # A model of phrases has one leaf for all that it rejects.
    return Outcome.of(clip, prediction, model.manifest.trees, logits)


def roots_of(model: Model) -> list[Node]:
    return [tree.root for tree in model.manifest.trees.values()]


def evaluate(
    model: Model, data: Data, columns: Sequence[str] | None = None, **names: str | None
) -> Evaluation:
    """Score a model on the labelled clips of `data`, which is one or more folders or tables.

    `columns` names a table's label columns, and `names` can be its `path_column` and `speaker_column`.
    Raises `DataError` if no clip is usable, or for a label that the model lacks and cannot count as unknown.
    """
    clips = Readable(model, data, columns, **names)
    outcomes = [predict(model, clip, samples) for clip, samples in clips]
    return Evaluation.of(outcomes, roots_of(model), clips.notes, clips.skipped)
