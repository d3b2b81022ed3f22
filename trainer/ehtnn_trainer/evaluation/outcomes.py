"""What a system made of each clip, and the measures that need more than its label."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from ehtnn.bundle.manifest import LabelTree
from ehtnn.corpora import Clip
from ehtnn.inference.router import Prediction, choose_child
from ehtnn.tree import Node

_RESAMPLES = 2_000
_FEWEST_SPEAKERS = 5


@dataclass(frozen=True)
class Outcome:
    clip: Clip
    prediction: Prediction
    choices: Mapping[str, tuple[int, int]]
    """For each node above the true label: the right child and the one it took, whatever its parent did."""

    @staticmethod
    def of(
        clip: Clip,
        prediction: Prediction,
        trees: Mapping[str, LabelTree],
        logits: Mapping[str, Sequence[float]],
    ) -> "Outcome":
        choices = {}
        for index, tree in enumerate(trees.values()):
            truth = clip.value(index) if len(trees) > 1 else clip.label
            at: Node | str = tree.root
            while isinstance(at, Node) and truth in at.branches:
                choices[at.name] = (
                    at.branches[truth],
                    choose_child(tree.decisions[at.name], logits[at.name])[0],
                )
                at = at.children[at.branches[truth]]
        return Outcome(clip, prediction, choices)

    @property
    def is_right(self) -> bool:
        return self.prediction.label == self.clip.label


@dataclass(frozen=True)
class NodeScore:
    clips: int
    micro_f1: float
    """Which is the node's accuracy, since each clip has one right child."""
    mcc: float | None
    """Matthews's correlation, for a node of two children."""
    confusion: list[list[int]]
    """A row for each right child, and a column for each child taken."""

    @staticmethod
    def of(confusion: list[list[int]]) -> "NodeScore":
        clips, mcc = sum(map(sum, confusion)), None
        if len(confusion) == 2:
            (a, b), (c, d) = confusion
            mcc = (a * d - b * c) / max(1, sqrt((a + b) * (c + d) * (a + c) * (b + d)))
        return NodeScore(clips, sum(row[i] for i, row in enumerate(confusion)) / clips, mcc, confusion)


def score_nodes(outcomes: Sequence[Outcome], roots: Sequence[Node]) -> dict[str, NodeScore]:
    """Each node on the clips of the labels below it. A node with no such clip is left out."""
    pairs: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
    for outcome in outcomes:
        for name, pair in outcome.choices.items():
            pairs[name][pair] += 1
    sizes = {node.name: range(len(node.children)) for root in roots for node in root.walk()}
    return {
        name: NodeScore.of([[pairs[name][right, taken] for taken in children] for right in children])
        for name, children in sizes.items()
        if name in pairs
    }


def weighted_accuracy(nodes: Mapping[str, NodeScore]) -> float:
    """The thesis's WA: the mean of the nodes' accuracies by their clips. It is not end-to-end accuracy."""
    return sum(node.clips * node.micro_f1 for node in nodes.values()) / max(
        1, sum(n.clips for n in nodes.values())
    )


def speaker_interval(outcomes: Sequence[Outcome]) -> tuple[float, float] | None:
    """A 95% bootstrap interval of the accuracy, drawing whole speakers. None if there are too few.

    A clip that names no speaker is drawn alone, with any repeats of it under other seeds.
    """
    speakers: dict[Hashable, list[bool]] = defaultdict(list)
    for outcome in outcomes:
        speakers[outcome.clip.group or (outcome.clip.location, outcome.clip.span)].append(outcome.is_right)
    if len(speakers) < _FEWEST_SPEAKERS:
        return None
    # Speakers with the same tally are alike to the bootstrap, so its cost does not grow with the corpus.
    tallies = Counter((sum(right), len(right)) for right in speakers.values())
    shares = np.array(list(tallies.values())) / len(speakers)
    right, clips = (np.random.default_rng(0).multinomial(len(speakers), shares, _RESAMPLES) @ [*tallies]).T
    low, high = np.percentile(right / clips, [2.5, 97.5])
    return float(low), float(high)
