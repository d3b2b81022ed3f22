"""Searching the arrangements of a tree: all of them for a few labels, and a bounded number for many."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random

import numpy as np

from ehtnn.bundle.manifest_json import MAX_DEPTH
from ehtnn.tree import RESERVED_LABELS, Nested, Node
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import TreeSettings
from ehtnn_trainer.trees.exact import Subtree, best_tree, confusion_between
from ehtnn_trainer.trees.huffman import below_reserved, build_tree
from ehtnn_trainer.trees.objectives import Objective
from ehtnn_trainer.trees.starts import starting_trees

EXACT_LABELS = 10
_PATCH_ITEMS = 7
_MOST_PATCHES = 3_000
_MOST_ROUNDS = 30
_IDLE_ROUNDS = 4


@dataclass(frozen=True)
class Found:
    root: Node
    objective: str
    value: float
    """Of the tree over the ordinary labels."""
    exact: bool
    """Whether no tree within the limits does better."""

    def __str__(self) -> str:
        return f"search: {self.objective} {self.value:.3f}, the least {'possible' if self.exact else 'found'}"


def search_tree(counts: Mapping[str, int], settings: TreeSettings) -> Found:
    """The best tree for the settings' objective. Raises `RecipeError` if none is within their limits."""
    labels = [label for label in counts if label not in RESERVED_LABELS]
    objective, above = Objective.of(labels, settings), len(counts) - len(labels)
    height = (settings.max_height or min(MAX_DEPTH, build_tree(counts, "binary").height)) - above
    width = min(settings.max_children or len(labels), len(labels))
    if height < 0 or width**height < len(labels):
        raise RecipeError(
            f"No tree of {len(counts)} labels is within these limits. Raise max_height or max_children."
            + (" Each reserved label takes one level." if above else "")
        )
    total = sum(counts[label] for label in labels)
    leaves = [Subtree((index,), counts[label] / total) for index, label in enumerate(labels)]
    search = _Search(objective, height, width)
    tree = search.run(leaves) if len(leaves) > 1 else leaves[0]

    def nested(subtree: Subtree) -> Nested:
        children = sorted(subtree.children, key=lambda child: child.load)
        return [nested(child) for child in children] or labels[subtree.labels[0]]

    root = below_reserved(counts, nested(tree))
    return Found(root, objective.name, search.value(tree), len(leaves) <= EXACT_LABELS)


class _Search:
    def __init__(self, objective: Objective, height: int, width: int) -> None:
        self._objective, self._height, self._width = objective, height, width
        self._random, self._patches_left = Random(0), _MOST_PATCHES

    def value(self, tree: Subtree) -> float:
        cost = load = 0.0
        for node in _nodes(tree):
            separated = float(confusion_between(node.children, self._objective).sum())
            cost += float(self._objective.node_costs(np.array([c.load for c in node.children]), separated))
            load += node.load
        return cost / load if load and self._objective.is_mean else cost

    def run(self, leaves: list[Subtree]) -> Subtree:
        """Dinkelbach's method makes a mean least through sums, with load priced at the best mean so far."""
        tree = min(starting_trees(leaves, self._objective, self._height, self._width), key=self.value)
        value, idle, exact = self.value(tree), 0, len(leaves) <= EXACT_LABELS
        for _ in range(_MOST_ROUNDS):
            price = value if self._objective.is_mean else 0.0
            if exact:
                tree = best_tree(leaves, self._objective, price, self._height, self._width)
            else:
                tree = self._patched(tree, price, self._height)
            before, value = value, self.value(tree)
            idle = idle + 1 if value > before - 1e-12 else 0
            if idle == (1 if exact else _IDLE_ROUNDS) or (exact and not self._objective.is_mean):
                break
        return tree

    def _patched(self, tree: Subtree, price: float, height: int) -> Subtree:
        """At each node from the top down, rearrange the few subtrees just below it, exactly."""
        if not tree.children or not self._patches_left:
            return tree
        items = list(tree.children)
        while fitting := [item for item in items if 0 < len(item.children) <= _PATCH_ITEMS + 1 - len(items)]:
            opened = self._random.choice(fitting)
            items.remove(opened)
            items += opened.children
        if 2 < len(items) <= _PATCH_ITEMS:
            self._patches_left -= 1
            tree = best_tree(items, self._objective, price, height, self._width)
        return Subtree.over([self._patched(child, price, height - 1) for child in tree.children])


def _nodes(tree: Subtree) -> Iterator[Subtree]:
    if tree.children:
        yield tree
        for child in tree.children:
            yield from _nodes(child)
