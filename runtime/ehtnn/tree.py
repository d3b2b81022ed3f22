"""The tree that the trainer, the exporter and the runtime share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import TypeAlias

SILENCE = "_silence_"
UNKNOWN = "_unknown_"
RESERVED_LABELS = (SILENCE, UNKNOWN)

Nested: TypeAlias = str | Sequence["Nested"]


@dataclass(frozen=True)
class Node:
    """An inner node, which picks one child. A child is another node, or a label."""

    name: str
    children: tuple[Node | str, ...]

    @staticmethod
    def from_nested(nested: Sequence[Nested], prefix: str = "n") -> Node:
        """A tree from nested sequences of labels. Its nodes are numbered parents first."""
        numbers = count()

        def build(children: Sequence[Nested]) -> Node:
            name = f"{prefix}{next(numbers)}"
            return Node(name, tuple(child if isinstance(child, str) else build(child) for child in children))

        return build(nested)

    def walk(self) -> Iterator[Node]:
        """This node and all below it, parents first."""
        yield self
        for child in self.children:
            if isinstance(child, Node):
                yield from child.walk()

    @cached_property
    def leaves(self) -> tuple[str, ...]:
        """The label at each leaf. A label can be at more than one."""
        return tuple(label for child in self.children for label in leaves_of(child))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.leaves)))

    @cached_property
    def height(self) -> int:
        return 1 + max(child.height if isinstance(child, Node) else 0 for child in self.children)

    @cached_property
    def branches(self) -> dict[str, int]:
        """The child that leads to each label; the first, if several do."""
        numbered = reversed([*enumerate(self.children)])
        return {label: index for index, child in numbered for label in leaves_of(child)}

    def branch_weights(self, label_weights: Mapping[str, float]) -> dict[str, list[float]]:
        """For each node, the weight under each child. A label's leaves share its weight equally."""
        copies = Counter(self.leaves)
        return {
            node.name: [
                sum(label_weights[label] / copies[label] for label in leaves_of(child))
                for child in node.children
            ]
            for node in self.walk()
        }


def leaves_of(child: Node | str) -> tuple[str, ...]:
    return (child,) if isinstance(child, str) else child.leaves
