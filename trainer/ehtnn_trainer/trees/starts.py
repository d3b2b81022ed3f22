"""Good trees to start a search from, for more labels than can be searched exactly."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from ehtnn_trainer.trees.exact import Subtree
from ehtnn_trainer.trees.objectives import Objective

_WIDTHS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)


def starting_trees(
    leaves: Sequence[Subtree], objective: Objective, height: int, width: int
) -> Iterator[Subtree]:
    """All within the limits. The balanced tree of the greatest width always is."""
    rarest_first = sorted(leaves, key=lambda leaf: leaf.load)
    clustered = _clustered(leaves, objective.confusion) if objective.confusion is not None else None
    for arity in [*(arity for arity in _WIDTHS if arity < width), width]:
        if arity**height >= len(leaves):
            yield _balanced(rarest_first, arity, height)
        shapes = [_widened(_huffman(rarest_first, arity), arity, height)]
        shapes += [_widened(clustered, arity, height)] if clustered else []
        shapes += [_peeled(rarest_first, arity, height)] if objective.is_mean else []
        yield from (tree for tree in shapes if _widest(tree) <= width)


def _huffman(rarest_first: Sequence[Subtree], arity: int) -> Subtree:
    queue = [(leaf.load, order, leaf) for order, leaf in enumerate(rarest_first)]
    take, order = 2 + (len(queue) - 2) % (arity - 1), len(queue)  # So that every later node is full.
    while len(queue) > 1:
        merged = Subtree.over([heapq.heappop(queue)[2] for _ in range(take)])
        heapq.heappush(queue, (merged.load, order := order + 1, merged))
        take = arity
    return queue[0][2]


def _balanced(rarest_first: Sequence[Subtree], arity: int, height: int) -> Subtree:
    """Each label, commonest first, joins the lightest branch that has room."""
    if len(rarest_first) <= arity:
        return Subtree.over(rarest_first)
    branches: list[list[Subtree]] = [[] for _ in range(arity)]
    queue, room = [(0.0, index) for index in range(arity)], arity ** (height - 1)
    for leaf in reversed(rarest_first):
        load, index = heapq.heappop(queue)
        branches[index].append(leaf)
        if len(branches[index]) < room:
            heapq.heappush(queue, (load + leaf.load, index))
    return Subtree.over([_balanced(branch[::-1], arity, height - 1) for branch in branches])


def _peeled(rarest_first: Sequence[Subtree], arity: int, height: int) -> Subtree:
    """Each node parts the rarest labels from the rest, which keeps it very pure."""
    if height == 1 or len(rarest_first) <= arity:
        return Subtree.over(rarest_first)
    return Subtree.over([*rarest_first[: arity - 1], _peeled(rarest_first[arity - 1 :], arity, height - 1)])


def _clustered(leaves: Sequence[Subtree], confusion: np.ndarray) -> Subtree:
    """Average linkage. Among labels that are never mixed up, it merges as Huffman does."""
    groups, between = list(leaves), confusion + 1e-9
    loads = np.array([leaf.load for leaf in leaves])
    np.fill_diagonal(between, -np.inf)
    closeness = between / np.outer(loads, loads)
    for _ in leaves[1:]:
        a, b = divmod(int(closeness.argmax()), len(loads))
        merged = groups[a] = Subtree.over([groups[a], groups[b]])
        loads[a] = merged.load
        between[a] = between[:, a] = between[a] + between[b]
        between[b] = between[:, b] = closeness[b] = closeness[:, b] = -np.inf
        closeness[a] = closeness[:, a] = between[a] / (loads * loads[a])
    return merged


def _widened(tree: Subtree, arity: int, height: int) -> Subtree:
    """Dissolve the largest children into each node while it has room, and all that lie below `height`."""
    if not tree.children:
        return tree
    children = list(tree.children)
    while (largest := max(children, key=lambda child: len(child.labels))).children:
        if height > 1 and len(children) - 1 + len(largest.children) > arity:
            break
        children.remove(largest)
        children += largest.children
    return Subtree.over([_widened(child, arity, height - 1) for child in children])


def _widest(tree: Subtree) -> int:
    return max([len(tree.children), *map(_widest, tree.children)])
