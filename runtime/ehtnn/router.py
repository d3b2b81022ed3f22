"""From logits to labels. A node's logits are asked for only when the route reaches it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import exp
from typing import TypeAlias

from ehtnn.manifest import Decision, LabelTree
from ehtnn.tree import RESERVED_LABELS, Node

LogitSource: TypeAlias = Callable[[str], Sequence[float]]


@dataclass(frozen=True)
class Prediction:
    label: str
    """With several label columns, their values joined by spaces."""
    confidence: float
    """The product of the calibrated probabilities along the path."""
    path: tuple[str, ...]
    """The nodes that decided, from the root down."""
    columns: Mapping[str, str]
    """The value of each label column."""
    top: tuple[tuple[str, float], ...] = ()
    """The likeliest labels with their probabilities, if they were asked for."""


def probabilities(decision: Decision, logits: Sequence[float]) -> list[float]:
    # Plain floats: for a node's few children they are several times faster than NumPy.
    scores = [logit + offset for logit, offset in zip(logits, decision.offsets, strict=True)]
    best, temperature = max(scores), decision.temperature
    weights = [exp((score - best) / temperature) for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]


def choose_child(decision: Decision, chances: list[float]) -> int:
    if decision.threshold is not None:
        return int(chances[1] >= decision.threshold)
    return chances.index(max(chances))


def route(trees: Mapping[str, LabelTree], logits: LogitSource, top: int = 0) -> Prediction:
    confidence, path, columns = 1.0, [], {}
    for column, tree in trees.items():
        at: Node | str = tree.root
        while isinstance(at, Node):
            decision = tree.decisions[at.name]
            chances = probabilities(decision, logits(at.name))
            child = choose_child(decision, chances)
            path.append(at.name)
            confidence *= chances[child]
            at = at.children[child]
        columns[column] = at
    ranked = _rank(trees, logits, top) if top else ()
    return Prediction(joined_label(columns.values()), confidence, tuple(path), columns, ranked)


def joined_label(values: Iterable[str]) -> str:
    """If any column heard silence or something unknown, so did the model."""
    values = list(values)
    for reserved in RESERVED_LABELS:
        if reserved in values:
            return reserved
    return " ".join(values)


def label_probabilities(tree: LabelTree, logits: LogitSource) -> dict[str, float]:
    """Every label's probability, which takes every node."""
    totals: dict[str, float] = defaultdict(float)
    pending = [(tree.root, 1.0)]
    while pending:
        node, reach = pending.pop()
        chances = probabilities(tree.decisions[node.name], logits(node.name))
        for child, chance in zip(node.children, chances, strict=True):
            if isinstance(child, str):
                totals[child] += reach * chance
            else:
                pending.append((child, reach * chance))
    return totals


def _rank(trees: Mapping[str, LabelTree], logits: LogitSource, top: int) -> tuple[tuple[str, float], ...]:
    best = [("", 1.0)]
    for index, tree in enumerate(trees.values()):
        totals: dict[str, float] = defaultdict(float)
        for (before, a), (value, b) in product(best, label_probabilities(tree, logits).items()):
            totals[joined_label([before, value] if index else [value])] += a * b
        best = sorted(totals.items(), key=lambda item: -item[1])[:top]
    return tuple(best)
