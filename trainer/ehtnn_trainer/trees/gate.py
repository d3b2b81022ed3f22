"""The always-on tree: a tiny gate at the root sends background to a leaf before the trunk runs."""

from ehtnn.tree import SILENCE, UNKNOWN, Nested, Node
from ehtnn_trainer.trees.user_tree import as_nested


def gated(root: Node) -> Nested:
    """The gate passes whatever might be a command, so the node below it can also say `_silence_`."""
    if len(root.children) != 2 or root.children[0] != SILENCE:
        return as_nested(root)
    rest = root.children[1]
    others = rest.children if isinstance(rest, Node) and rest.children[0] == UNKNOWN else (rest,)
    return [SILENCE, [SILENCE, *map(as_nested, others)]]


def below_gate(root: Node) -> Node:
    """The node that holds the trunk: the root itself, unless that is a gate."""
    rest = root.children[-1]
    return rest if isinstance(rest, Node) and SILENCE == root.children[0] == rest.children[0] else root
