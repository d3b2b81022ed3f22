"""The best tree over a few subtrees, by dynamic programming over their subsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ehtnn_trainer.trees.objectives import Objective


@dataclass(frozen=True, eq=False)
class Subtree:
    labels: tuple[int, ...]
    load: float
    children: tuple["Subtree", ...] = ()

    @staticmethod
    def over(children: Sequence["Subtree"]) -> "Subtree":
        """A lone child needs no node above it."""
        if len(children) == 1:
            return children[0]
        labels = tuple(label for child in children for label in child.labels)
        return Subtree(labels, sum(child.load for child in children), tuple(children))

    @cached_property
    def height(self) -> int:
        return 1 + max((child.height for child in self.children), default=-1)


@cache
def _partitions(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every way to split a subset of the items in two or more, as bit masks; and that subset, in order."""
    rows = np.zeros((1, count + 1), np.int16)  # The first column collects the items that are left out.
    for item in range(count):
        used, grown = np.count_nonzero(rows[:, 1:], axis=1), []
        for column in range(item + 2):
            grown.append(rows[used >= column - 1])
            grown[-1][:, column] |= 1 << item
        rows = np.concatenate(grown)
    parts = rows[rows[:, 2] > 0, 1:]
    parts = parts[np.argsort(parts.sum(axis=1), kind="stable")]
    return parts, parts.sum(axis=1)


def confusion_between(items: Sequence[Subtree], objective: Objective) -> np.ndarray:
    """Above the diagonal, the confusion between each two items."""
    if objective.confusion is None:
        return np.zeros((len(items),) * 2)
    labels = [label for item in items for label in item.labels]
    starts = np.cumsum([0, *(len(item.labels) for item in items[:-1])])
    block = objective.confusion[np.ix_(labels, labels)]
    return np.triu(np.add.reduceat(np.add.reduceat(block, starts, 0), starts, 1), 1)


def best_tree(
    items: Sequence[Subtree], objective: Objective, price: float, height: int, width: int
) -> Subtree:
    """The tree of least cost, less `price` times its nodes' loads. One must exist within the limits."""
    count = len(items)
    parts, subsets = _partitions(count)
    if width < count:
        parts, subsets = parts[parts[:, width] == 0, :width], subsets[parts[:, width] == 0]
    members = (np.arange(1 << count)[:, None] >> np.arange(count)) & 1
    loads = members @ [item.load for item in items]
    within = (members @ confusion_between(items, objective) * members).sum(axis=1)
    costs = (
        objective.node_costs(loads[parts], within[subsets] - within[parts].sum(axis=1))
        - price * loads[subsets]
    )
    starts = np.flatnonzero(np.diff(subsets, prepend=0))

    # best[h][subset] is the least cost of a tree over the subset that is at most h high.
    best: dict[int, np.ndarray] = {}
    for room in range(max(0, height - count + 1), height + 1):
        least = best[room] = np.full(1 << count, np.inf)
        least[[0, *(1 << index for index, item in enumerate(items) if item.height <= room)]] = 0
        if room - 1 in best:
            least[subsets[starts]] = np.minimum.reduceat(costs + best[room - 1][parts].sum(axis=1), starts)

    def build(subset: int, room: int) -> Subtree:
        if subset.bit_count() == 1:
            return items[subset.bit_length() - 1]
        own = slice(*np.searchsorted(subsets, [subset, subset + 1]))
        split = parts[own][(costs[own] + best[room - 1][parts[own]].sum(axis=1)).argmin()]
        return Subtree.over([build(part, room - 1) for part in split.tolist() if part])

    return build((1 << count) - 1, height)
