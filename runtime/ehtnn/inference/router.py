"""From logits to labels. A node's logits are asked for only when the route reaches it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from math import exp, log, tanh
from operator import add, itemgetter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ehtnn.bundle.manifest import Decision, DeepNode, LabelTree
from ehtnn.tree import RESERVED_LABELS, Node

if TYPE_CHECKING:
    from ehtnn.streaming.events import Event

LogitSource: TypeAlias = Callable[[str], Sequence[float]]
UNSURE, TOO_LITTLE_SPEECH = "unsure", "too little speech"
_LEAST_PROBABILITY = 1e-9


class Prediction(NamedTuple):
    """What `Model.classify` returns. Probabilities run from 0 to 1."""

    label: str
    """With several label columns, their values joined by spaces."""
    confidence: float
    """The product of the calibrated probabilities along the path, or the deep node's if that ran."""
    path: tuple[str, ...]
    """The nodes that decided, from the root down."""
    columns: Mapping[str, str]
    """The value of each label column."""
    top: tuple[tuple[str, float], ...] = ()
    """The likeliest labels with their probabilities, if they were asked for."""
    doubt: str | None = None
    """For an utterance: `UNSURE` or `TOO_LITTLE_SPEECH` if the label is only a guess."""
    text: str | None = None
    """For a sentence, the words that were recognised."""
    events: tuple["Event", ...] = ()
    """For a recording that holds several events, all of them. The label is the best one's."""


def probabilities(decision: Decision, logits: Sequence[float]) -> list[float]:
    return softmax([*map(add, logits, decision.offsets)], decision.temperature)


def softmax(scores: Sequence[float], temperature: float = 1.0) -> list[float]:
    best = max(scores)
    odds = [exp((score - best) / temperature) for score in scores]
    total = sum(odds)
    return [item / total for item in odds]


def choose_child(decision: Decision, logits: Sequence[float]) -> tuple[int, float]:
    """The child that a node takes, and its probability. For so few, plain floats are faster than NumPy."""
    offsets, temperature = decision.offsets, decision.temperature
    if decision.threshold is not None:
        second = 0.5 + 0.5 * tanh((logits[1] + offsets[1] - logits[0] - offsets[0]) / (2 * temperature))
        return (1, second) if second >= decision.threshold else (0, 1 - second)
    scores = [*map(add, logits, offsets)]
    best, total = max(scores), 0.0
    for score in scores:
        total += exp((score - best) / temperature)
    return scores.index(best), 1 / total


def route(trees: Mapping[str, LabelTree], logits: LogitSource, top: int = 0) -> Prediction:
    confidence, columns, revised = 1.0, {}, {}
    path: tuple[str, ...] = ()
    for column, tree in trees.items():
        at: Node | str = tree.root
        reach, before = 1.0, path
        while not isinstance(at, str):
            name = at.name
            child, chance = choose_child(tree.decisions[name], logits(name))
            path += (name,)
            reach *= chance
            at = at.children[child]
        if (deeper := tree.deeper) and reach < deeper.below:
            chances = revised[column] = deep_probabilities(tree, deeper, logits)
            at, reach = max(chances.items(), key=itemgetter(1))
            path += (deeper.name,)
        elif reach < tree.revisit_below and (leaf := likeliest_leaf(tree.uncalibrated, logits)).label != at:
            at, reach, path = leaf.label, leaf.probability, before + leaf.path
            revised[column] = label_probabilities(tree.uncalibrated, logits) if top else {}
        confidence *= reach
        label = columns[column] = at
    if len(columns) > 1:
        label = joined_label(columns.values())
    if not top:
        return Prediction(label, confidence, path, columns)
    by_column = (revised.get(column) or label_probabilities(tree, logits) for column, tree in trees.items())
    return Prediction(label, confidence, path, columns, ranked(by_column, top))


def deep_probabilities(tree: LabelTree, node: DeepNode, logits: LogitSource) -> dict[str, float]:
    """A weighted geometric mean with the tree's own, since the two networks make different mistakes."""
    first = label_probabilities(tree, logits) if node.share else {}
    scores = [
        (1 - node.share) * (logit + offset) + node.share * log(first.get(label, 0) + _LEAST_PROBABILITY)
        for label, logit, offset in zip(node.labels, logits(node.name), node.offsets, strict=True)
    ]
    return dict(zip(node.labels, softmax(scores, node.temperature), strict=True))


class Leaf(NamedTuple):
    label: str
    probability: float
    path: tuple[str, ...]


def likeliest_leaf(tree: LabelTree, logits: LogitSource) -> Leaf:
    """By best-first search, so a node runs only if it is likelier than that leaf. A gate's choice stands.

    Greedy routing prefers a group of unlikely labels to one label that is likelier than any of them.
    """
    pending: list[tuple[float, Node | str, tuple[str, ...]]] = [(1.0, tree.root, ())]
    while True:
        reach, at, path = pending.pop()
        if isinstance(at, str):
            return Leaf(at, reach, path)
        decision, row, path = tree.decisions[at.name], logits(at.name), (*path, at.name)
        chances = enumerate(probabilities(decision, row))
        taken = chances if decision.threshold is None else [choose_child(decision, row)]
        pending[:0] = [(reach * chance, at.children[child], path) for child, chance in taken][::-1]
        pending.sort(key=itemgetter(0))


def joined_label(values: Iterable[str]) -> str:
    """If any column is silence or unknown, so is the label."""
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


def ranked(by_column: Iterable[Mapping[str, float]], top: int) -> tuple[tuple[str, float], ...]:
    """The likeliest labels, from the probabilities of each column's values."""
    best = [("", 1.0)]
    for index, chances in enumerate(by_column):
        totals: dict[str, float] = defaultdict(float)
        for (before, a), (value, b) in product(best, chances.items()):
            totals[joined_label([before, value] if index else [value])] += a * b
        best = sorted(totals.items(), key=lambda item: -item[1])[:top]
    return tuple(best)
