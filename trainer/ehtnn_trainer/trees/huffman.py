"""Building trees from class counts, by the thesis's two algorithms."""

from bisect import insort
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from functools import partial

from ehtnn.tree import RESERVED_LABELS, Nested, Node

_Entry = tuple[int, Nested]


def build_tree(counts: Mapping[str, int], kind: str = "extensive", alpha: float = 0.5, head: int = 5) -> Node:
    """A tree over two or more labels.

    A listening device gets background most, then other speech, whatever the training counts are. So
    except in a flat tree, `_silence_` leaves at the root and `_unknown_` at the next level.
    """
    if kind == "flat":
        return Node.from_nested(sorted(counts))
    entries: list[_Entry] = [(n, label) for label, n in counts.items() if label not in RESERVED_LABELS]
    if kind == "head-and-tail":
        entries = _with_tail_joined(entries, head)
    size = partial(_group_size, alpha=alpha) if kind == "extensive" else lambda _: 2
    return below_reserved(counts, merge(entries, size) if entries else None)


def below_reserved(labels: Collection[str], ordinary: Nested | None) -> Node:
    """The tree of the ordinary labels, below a node for each reserved one."""
    nested: list[Nested] = [label for label in RESERVED_LABELS if label in labels]
    nested += [] if ordinary is None else [ordinary]
    while len(nested) > 2:
        nested[-2:] = [nested[-2:]]
    return Node.from_nested(nested if len(nested) == 2 else nested[0])


def _with_tail_joined(entries: Sequence[_Entry], head: int) -> list[_Entry]:
    """All but the `head` commonest labels, under one node."""
    ordered = sorted(entries, key=_count)
    tail = ordered[:-head]
    return [*ordered[-head:], _joined(tail)] if len(tail) > 1 else ordered


def merge(entries: Sequence[_Entry], group_size: Callable[[list[int]], int]) -> Nested:
    """Merge the rarest entries until one is left. On equal counts the older entry goes first."""
    queue = sorted(entries, key=_count)
    while len(queue) > 1:
        size = group_size([count for count, _ in queue])
        merged, queue = _joined(queue[:size]), queue[size:]
        insort(queue, merged, key=_count)
    return queue[0][1]


def _group_size(counts: list[int], alpha: float) -> int:
    """Algorithm 2: the largest k whose first k counts deviate by at most alpha times the smallest."""
    limit = (Fraction(str(alpha)) * counts[0]) ** 2  # Exact, so that a tie cannot fall either way.
    best, total, squares = 2, 0, 0
    for k, count in enumerate(counts, 1):
        total, squares = total + count, squares + count * count
        if k * squares - total * total <= k * k * limit:
            best = max(best, k)
    return best


def _joined(entries: Sequence[_Entry]) -> _Entry:
    return sum(map(_count, entries)), [nested for _, nested in entries]


def _count(entry: _Entry) -> int:
    return entry[0]
