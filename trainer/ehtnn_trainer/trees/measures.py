"""The thesis's measures of a tree. Each node weighs as much as the clips that reach it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log2
from statistics import fmean

from ehtnn.tree import Node


@dataclass(frozen=True)
class TreeMeasures:
    nodes: int
    height: int
    expected_depth: float
    weighted_entropy: float
    """In bits."""
    normalised_entropy: float
    """With each node's entropy divided by the most that its number of children allows."""
    weighted_gini: float


def measure_tree(root: Node, counts: Mapping[str, int]) -> TreeMeasures:
    """With each node weighted by the clips that reach it. `counts` are by label."""
    branches = list(root.branch_weights(counts).values())
    loads = [sum(children) for children in branches]
    shares = [[child / sum(children) for child in children] for children in branches]
    entropies = [-sum(p * log2(p) for p in node if p) for node in shares]
    return TreeMeasures(
        nodes=len(branches),
        height=root.height,
        expected_depth=sum(loads) / loads[0],
        weighted_entropy=fmean(entropies, loads),
        normalised_entropy=fmean([h / log2(len(n)) for h, n in zip(entropies, shares, strict=True)], loads),
        weighted_gini=fmean([1 - sum(p * p for p in node) for node in shares], loads),
    )
