"""Scoring a model on labelled data, end to end through the runtime. It needs no Keras."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import product
from typing import Any

from ehtnn import UNKNOWN, AudioError, Model
from ehtnn.audio import Floats
from ehtnn.files import read_audio
from ehtnn.router import joined_label
from ehtnn.scores import Scores, largest_class_baseline, score
from ehtnn.terminal import table
from ehtnn.tree import SILENCE, Node
from ehtnn_exporter.progress import progress
from ehtnn_trainer.corpora import Clip, Data, label_key, read_corpus
from ehtnn_trainer.dataset import report_skipped
from ehtnn_trainer.errors import DataError
from ehtnn_trainer.outcomes import NodeScore, Outcome, score_nodes, speaker_interval, weighted_accuracy
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.selection import renamed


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
        names = outcomes[0].heard.columns
        columns = {
            name: score(
                [item.clip.value(index) for item in outcomes],
                [item.heard._replace(label=item.heard.columns[name]) for item in outcomes],
            )
            for index, name in enumerate(names if len(names) > 1 else ())
        }
        scores, baseline = score(truth, [item.heard for item in outcomes]), largest_class_baseline(truth)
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


def hear(model: Model, clip: Clip, samples: Floats) -> Outcome:
    heard, logits = model.explain(samples)
    return Outcome.of(clip, heard, model.manifest.trees, logits)


def roots_of(model: Model) -> list[Node]:
    return [tree.root for tree in model.manifest.trees.values()]


class Readable:
    """The clips to score a model on, with their samples: all, or the test list of a corpus that has one.

    A table is read with the label columns and the label map that the model was trained with.
    """

    def __init__(self, model: Model, data: Data, columns: Sequence[str] | None, **names: str | None) -> None:
        trained_by = model.manifest.provenance.get("recipe", {})
        recipe = Recipe(
            columns=columns or trained_by.get("columns"), label_map=trained_by.get("label_map", {})
        )
        recipe = recipe.overridden({"path_column": trained_by.get("path_column")}).overridden(names)
        corpus = read_corpus(data, recipe.columns, recipe.renamed_columns)
        self.notes = list(corpus.notes)
        self.skipped: list[str] = []
        clips = [clip for clip in corpus.clips if clip.split == "test"] or corpus.clips
        if len(clips) < len(corpus.clips):
            self.notes.append("Only the clips on the corpus's test list were scored.")
        self._clips = _as_model_spells(model, renamed(clips, recipe.label_map), self.notes)
        self._rate = model.sample_rate

    def __iter__(self) -> Iterator[tuple[Clip, Floats]]:
        whole_file = lru_cache(1)(read_audio)  # Spans of one file usually follow each other.
        for clip in progress(self._clips, "Evaluating", unit="clip"):
            try:
                samples = clip.cut(whole_file(clip.file, self._rate), self._rate)
            except AudioError as error:
                self.skipped.append(str(error))
            else:
                yield clip, samples
        report_skipped(self.skipped)
        if len(self.skipped) == len(self._clips):
            raise DataError("None of the clips could be read. Paths in a table are relative to the table.")
        if self.skipped:
            self.notes.append(f"Unreadable clips are left out of the scores: {len(self.skipped)}.")


def evaluate(
    model: Model, data: Data, columns: Sequence[str] | None = None, **names: str | None
) -> Evaluation:
    """Score a model clip by clip. `names` can be a table's `path_column` and `speaker_column`."""
    clips = Readable(model, data, columns, **names)
    outcomes = [hear(model, clip, samples) for clip, samples in clips]
    return Evaluation.of(outcomes, roots_of(model), clips.notes, clips.skipped)


def _as_model_spells(model: Model, clips: Sequence[Clip], notes: list[str]) -> list[Clip]:
    """Values in several columns that the model lacks stay as they are, and so count as mistakes."""
    roots = roots_of(model)
    width = max((len(clip.values) for clip in clips), default=1)
    if width > 1 and len(roots) not in (1, width):
        raise DataError(
            f"The data has {width} label columns. The model's are: {', '.join(model.manifest.trees)}."
        )
    combinations = product(*(root.labels for root in roots)) if width == 1 or len(roots) == 1 else ()
    known = {label_key(joined_label(values)): values for values in ((SILENCE,), *combinations)}
    spelt = {label_key(label): label for label in model.labels}
    labels = {clip.label for clip in clips if not clip.parts}
    strangers = sorted(
        label for label in labels if label_key(label) not in known.keys() | spelt.keys() & {UNKNOWN}
    )
    if strangers and (UNKNOWN not in spelt or len(strangers) == len(labels)):
        raise DataError(
            f"The model has no label for: {', '.join(strangers[:20])}. "
            f"It knows: {', '.join(model.labels[:40])}. Choose another with --model, or take those clips out."
        )
    if strangers:
        notes.append(f"These labels are not the model's, so they count as {UNKNOWN}: {', '.join(strangers)}.")

    def values(clip: Clip) -> Sequence[str]:
        fallback = [spelt.get(label_key(value), value) for value in clip.parts] or [UNKNOWN]
        return known.get(label_key(clip.label), fallback)

    return [clip.relabelled(values(clip)) for clip in clips]
