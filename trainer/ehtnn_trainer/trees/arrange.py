"""The trees that a recipe asks for, with a gate at the root if the model is to listen all the time."""

from collections.abc import Mapping

from ehtnn.bundle.manifest_json import MAX_DEPTH
from ehtnn.tree import SILENCE, UNKNOWN, Nested, Node
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import SEARCH_SETTINGS, TreeSettings
from ehtnn_trainer.trees.huffman import build_tree
from ehtnn_trainer.trees.search import search_tree
from ehtnn_trainer.trees.user_tree import as_nested, own_tree


def tree_for(counts: Mapping[str, int], settings: TreeSettings) -> Node:
    """From training clips by label. Raises `RecipeError` if the settings allow no such tree."""
    if not isinstance(settings.tree, str):
        return own_tree(settings.tree, counts)
    if settings.tree == "search":
        return search_tree(counts, settings).root
    if given := [name for name in SEARCH_SETTINGS if getattr(settings, name)]:
        raise RecipeError(f"{given[0]} guides a search for a tree. Add --tree search.")
    root = build_tree(counts, settings.tree, settings.alpha, settings.head)
    if root.height > MAX_DEPTH:
        raise RecipeError(f"This tree is over {MAX_DEPTH} nodes deep. Choose a larger alpha.")
    return root


def trees_for(
    counts: Mapping[str, Mapping[str, int]], settings: TreeSettings, *, gate: bool = False
) -> dict[str, Node]:
    """One for each label column, with no node name in two of them."""
    if len(counts) > 1 and not isinstance(settings.tree, str):
        raise RecipeError("A tree of your own is for one label column. Join the columns, or choose a kind.")
    shape = _gated if gate and isinstance(settings.tree, str) and settings.tree != "flat" else as_nested
    return {
        column: Node.from_nested(shape(tree_for(labels, settings)), f"c{index}n" if len(counts) > 1 else "n")
        for index, (column, labels) in enumerate(counts.items())
    }


def _gated(root: Node) -> Nested:
    """The gate stops plain background before the trunk runs. The next node can also say `_silence_`."""
    if len(root.children) != 2 or root.children[0] != SILENCE:
        return as_nested(root)
    rest = root.children[1]
    others = rest.children if isinstance(rest, Node) and rest.children[0] == UNKNOWN else (rest,)
    return [SILENCE, [SILENCE, *map(as_nested, others)]]


def below_gate(root: Node) -> Node:
    """The node that holds the trunk: the root itself, unless that is a gate."""
    rest = root.children[-1]
    return rest if isinstance(rest, Node) and SILENCE == root.children[0] == rest.children[0] else root
