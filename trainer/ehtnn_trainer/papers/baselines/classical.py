"""Trees of scikit-learn estimators, behind the runtime's own router."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Decision, LabelTree, Mode
from ehtnn.inference.router import Prediction, route
from ehtnn.inference.windows import part_spans
from ehtnn.tree import Node

Logits = dict[str, Sequence[float]]
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Head:
    """One tree's features, and an estimator of the child's number for each of its nodes."""

    root: Node
    features: Callable[[Floats], Floats]
    estimators: Mapping[str, Any]
    shared: Any = None
    """A transformer that all the nodes read through."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the search chose."""

    def transformed(self, rows: Floats) -> Floats:
        return rows if self.shared is None else self.shared.transform(rows)

    def logits(self, node: str, rows: Floats) -> Floats:
        estimator = self.estimators[node]
        if not hasattr(estimator, "decision_function"):
            return np.log(np.maximum(estimator.predict_proba(rows), _LEAST_PROBABILITY))
        margins = estimator.decision_function(rows)
        return margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1)


class Classical:
    def __init__(self, heads: Mapping[str, Head], mode: Mode, sample_rate: int) -> None:
        self.heads, self.sample_rate, self._mode = heads, sample_rate, mode
        self.trees = {
            column: LabelTree(
                head.root,
                {
                    node.name: Decision(node.name, "", (0.0,) * len(node.children))
                    for node in head.root.walk()
                },
                {},
            )
            for column, head in heads.items()
        }

    @property
    def size(self) -> int:
        """The bytes that storing its estimators would take."""
        return len(pickle.dumps([(head.shared, head.estimators) for head in self.heads.values()]))

    def classify(self, samples: Floats) -> Prediction:
        """One clip, running only the nodes on its path."""
        rows = [
            head.transformed(row[None])
            for head, row in zip(self.heads.values(), self._rows(samples), strict=True)
        ]
        inputs = {
            node: (head, row)
            for head, row in zip(self.heads.values(), rows, strict=True)
            for node in head.estimators
        }
        return route(self.trees, lambda node: inputs[node][0].logits(node, inputs[node][1])[0].tolist())

    def all_logits(self, clips: Iterable[Floats]) -> list[Logits]:
        """Many clips at once, which is far quicker for a forest."""
        by_node: dict[str, list[Sequence[float]]] = {}
        for head, rows in zip(self.heads.values(), zip(*map(self._rows, clips), strict=True), strict=True):
            table = head.transformed(np.stack(rows))
            by_node |= {node: head.logits(node, table).tolist() for node in head.estimators}
        return [dict(zip(by_node, clip, strict=True)) for clip in zip(*by_node.values(), strict=True)]

    def _rows(self, samples: Floats) -> list[Floats]:
        spans = [(0, len(samples))] * len(self.heads)
        if self._mode.cuts_columns:
            window = round(self._mode.window_seconds * self.sample_rate)
            spans = part_spans(samples, self.sample_rate, window, len(self.heads))
        return [head.features(samples[a:b]) for head, (a, b) in zip(self.heads.values(), spans, strict=True)]
