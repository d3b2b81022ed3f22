"""All that the page shows of one model, worked out ahead of the template."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

from ehtnn.bundle.manifest import LEARNING_CURVES
from ehtnn.metrics import Scores
from ehtnn.text import draw_tree
from ehtnn.tree import Node, leaves_of
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.evaluation.outcomes import NodeScore, Outcome
from ehtnn_trainer.evaluation.report.charts import LearningCurve, learning_curves
from ehtnn_trainer.evaluation.report.groups import Group, results_by
from ehtnn_trainer.evaluation.report.media import Media, media_of
from ehtnn_trainer.trees.measures import TreeMeasures, measure_tree


@dataclass(frozen=True)
class Matrix:
    names: Sequence[str]
    rows: Sequence[Mapping[int, int]]
    """For each true class, its clips by the number of the class that they were taken for."""

    @staticmethod
    def of_scores(scores: Scores) -> "Matrix":
        names = list(
            dict.fromkeys([*scores.classes, *(n for c in scores.classes.values() for n in c.taken_for)])
        )
        numbers = {name: number for number, name in enumerate(names)}
        rows = [
            {numbers[name]: n for name, n in {label: round(c.recall * c.clips), **c.taken_for}.items() if n}
            for label, c in scores.classes.items()
        ]
        return Matrix(names, rows)

    @staticmethod
    def of_node(node: Node, scored: NodeScore) -> "Matrix":
        rows = [{number: n for number, n in enumerate(row) if n} for row in scored.confusion]
        return Matrix([_name(child) for child in node.children], rows)


@dataclass(frozen=True)
class TreeRow:
    drawing: str
    share: float
    """Of the training clips."""
    clips: int
    accuracy: float | None
    mcc: float | None


@dataclass(frozen=True)
class Column:
    name: str
    counts: Mapping[str, int]
    scores: Scores | None
    matrix: Matrix | None
    measures: TreeMeasures
    tree: Sequence[TreeRow]
    node_matrices: Mapping[str, Matrix]


@dataclass(frozen=True)
class Section:
    title: str
    evaluation: Evaluation | None
    columns: Sequence[Column]
    groups: Mapping[str, Sequence[Group]]
    mistakes: Sequence[tuple[Outcome, Media | None]]
    curves: Sequence[LearningCurve]
    export_checks: Mapping[str, Any]
    chosen: Mapping[str, Any]


def describe(
    title: str,
    evaluation: Evaluation | None,
    roots: Mapping[str, Node],
    counts: Mapping[str, Mapping[str, int]],
    provenance: Mapping[str, Any],
    mistakes: int,
    with_audio: bool,
) -> Section:
    outcomes = evaluation.outcomes if evaluation else []
    return Section(
        title,
        evaluation,
        [_column(name, root, counts[name], evaluation, len(roots)) for name, root in roots.items()],
        results_by(outcomes),
        [(item, media_of(item.clip, with_audio)) for item in islice(_worst_first(outcomes), mistakes)],
        learning_curves(provenance.get(LEARNING_CURVES, {})),
        provenance.get("export", {}),
        provenance.get("chosen", {}),
    )


def _column(
    name: str, root: Node, counts: Mapping[str, int], evaluation: Evaluation | None, trees: int
) -> Column:
    scores = (evaluation.columns[name] if trees > 1 else evaluation.scores) if evaluation else None
    nodes, total = evaluation.nodes if evaluation else {}, sum(counts.values())

    def row(drawing: str, item: Node | str) -> TreeRow:
        clips = sum(counts[label] for label in set(leaves_of(item)))
        if isinstance(item, str):
            recall = scores.classes[item].recall if scores and item in scores.classes else None
            return TreeRow(drawing, clips / total, clips, recall, None)
        node = nodes.get(item.name)
        return TreeRow(
            drawing, clips / total, clips, node.micro_f1 if node else None, node.mcc if node else None
        )

    return Column(
        name,
        dict(sorted(counts.items(), key=lambda pair: -pair[1])),
        scores,
        Matrix.of_scores(scores) if scores else None,
        measure_tree(root, counts),
        [row(*pair) for pair in zip(draw_tree(root, _name).split("\n"), _items(root), strict=True)],
        {
            n.name: Matrix.of_node(n, nodes[n.name])
            for n in root.walk()
            if n.name in nodes and root.height > 1
        },
    )


def _name(item: Node | str) -> str:
    return item if isinstance(item, str) else f"[{item.name}]"


def _items(item: Node | str) -> Iterator[Node | str]:
    yield item
    for child in () if isinstance(item, str) else item.children:
        yield from _items(child)


def _worst_first(outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
    """The most confident mistakes, with each true label taking its turn."""
    by_label: dict[str, list[Outcome]] = {}
    for item in sorted(
        (item for item in outcomes if not item.is_right), key=lambda o: -o.prediction.confidence
    ):
        by_label.setdefault(item.clip.label, []).append(item)
    return (item for turn in zip_longest(*by_label.values()) for item in turn if item)
