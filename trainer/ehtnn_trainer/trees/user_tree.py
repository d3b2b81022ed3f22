"""A tree that the user wrote, as nested lists of labels."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ehtnn.errors import suggestion
from ehtnn.settings_file import read_settings
from ehtnn.tree import Nested, Node
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import TREE_EXAMPLE, nested_tree


def read_tree(path: Path) -> Sequence[Nested]:
    """From JSON: the lists themselves, or a line that `ehtnn tree --json` printed."""
    try:
        document = json.loads(read_settings(path))
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"{path} is not one JSON tree, such as {TREE_EXAMPLE}: {error}.") from error
    nested: Any = document.get("tree") if isinstance(document, dict) else document
    return nested_tree(nested)


def own_tree(nested: Sequence[Nested], labels: Collection[str]) -> Node:
    """Raises `RecipeError` unless the lists name each of the `labels` exactly once."""
    root = Node.from_nested(nested)
    problems = {
        "not in the data": set(root.leaves) - set(labels),
        "not in the tree": set(labels) - set(root.leaves),
        "repeated": {label for label, copies in Counter(root.leaves).items() if copies > 1},
    }
    if found := [f"{problem}: {', '.join(sorted(names))}" for problem, names in problems.items() if names]:
        meant = suggestion(min(problems["not in the data"], default=""), [*problems["not in the tree"]])
        raise RecipeError(
            f"The tree must name each label once. These are {'; '.join(found)}. {meant}".rstrip()
        )
    return root


def as_nested(item: Node | str) -> Nested:
    """The inverse of `Node.from_nested`, without the nodes' names."""
    return item if isinstance(item, str) else [as_nested(child) for child in item.children]
