"""Training settings, from arguments or from a TOML file. Every one has a default that suits most data."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from math import isfinite
from pathlib import Path
from typing import Any

from ehtnn.files import FilePath
from ehtnn.tree import Nested, Node
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.huffman import TREE_KINDS, build_tree
from ehtnn_trainer.own_tree import check_shape, own_tree

_RANGES: dict[str, tuple[type, float, float]] = {
    "alpha": (float, 0, 1e6),
    "head": (int, 1, 1_000),
    "seed": (int, 0, 2**32 - 1),
    "steps": (int, 1, 10_000_000),
    "batch_size": (int, 2, 4_096),
    "learning_rate": (float, 1e-6, 1),
    "augmentation": (float, 0, 2),
    "width": (float, 0.25, 8),
    "held_out": (float, 0.01, 0.5),
    "window_seconds": (float, 0.25, 10),
    "min_confidence": (float, 0, 1),
}
_MODES = ("events", "utterances")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/training.md explains each setting. Those left at None are chosen from the data."""

    tree: str | Sequence[Nested] = "extensive"
    alpha: float = 0.5
    head: int = 5
    seed: int = 0
    steps: int | None = None
    batch_size: int = 48
    learning_rate: float = 0.01
    augmentation: float = 1.0
    width: float = 1.0
    held_out: float = 0.1
    mode: str | None = None
    window_seconds: float | None = None
    min_confidence: float | None = None
    labels: Sequence[str] | None = None
    label_mix: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (type(value) in (kind, int) and low <= value <= high):
                wanted = "a whole number" if kind is int else "a number"
                raise RecipeError(f"{name} is {value!r}. Give {wanted} from {low:,.10g} to {high:,.10g}.")
        if not isinstance(self.tree, str):
            check_shape(self.tree)
        elif self.tree not in TREE_KINDS:
            raise RecipeError(f"tree is {self.tree!r}. Choose from: {', '.join(TREE_KINDS)}; or a JSON file.")
        if self.mode not in (*_MODES, None):
            raise RecipeError(f"mode is {self.mode!r}. Choose from: {', '.join(_MODES)}.")
        if self.labels is not None and not (
            isinstance(self.labels, (list, tuple)) and all(isinstance(label, str) for label in self.labels)
        ):
            raise RecipeError('labels must be a list of text, such as ["on", "off"].')
        if not isinstance(self.label_mix, Mapping) or not all(map(_is_weight, self.label_mix.values())):
            raise RecipeError("label_mix must give labels weights above zero, such as { yes = 2, no = 1 }.")

    def tree_for(self, counts: Mapping[str, int]) -> Node:
        if isinstance(self.tree, str):
            return build_tree(counts, self.tree, self.alpha, self.head)
        return own_tree(self.tree, counts)


def _is_weight(value: Any) -> bool:
    return type(value) in (int, float) and isfinite(value) and 1e-6 <= value <= 1e6


def nearest(mistyped: str, valid: Sequence[str]) -> str:
    """The end of an error message: the likely meaning, or else all that are valid."""
    close = difflib.get_close_matches(mistyped.casefold(), valid, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(valid)}."


def read_recipe(path: FilePath) -> Recipe:
    try:
        settings = tomllib.loads(Path(path).read_text("utf-8-sig"))
        known = [item.name for item in fields(Recipe)]
        for key in settings:
            if key not in known:
                raise RecipeError(f"there is no setting {key!r}. {nearest(key, known)}")
        return Recipe(**settings)
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}.") from error
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise RecipeError(f"{path} is not TOML in UTF-8: {error}.") from error
    except RecipeError as error:
        raise RecipeError(f"{path}: {error}") from error
