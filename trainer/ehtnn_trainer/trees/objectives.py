"""What a search for a tree makes least. Each objective is a sum over the nodes, or a ratio of two."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ehtnn.bundle.manifest import HELD_OUT_SCORES
from ehtnn.bundle.reader import open_bundle
from ehtnn.settings_file import read_settings
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import TreeSettings

# Roughly what one more child adds to a node's time, as a share of it.
_CHILD_COST = {"shared": 0.006, "thesis": 0.0003}
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class Objective:
    name: str
    child_cost: float
    confusion: np.ndarray | None
    """How often two labels are mixed up: symmetric, and each pair counted once sums to 1."""

    @staticmethod
    def of(labels: Sequence[str], settings: TreeSettings) -> "Objective":
        name = settings.objective or ("confusion" if settings.confusion else "latency")
        if (name == "confusion") != bool(settings.confusion):
            raise RecipeError(
                "The confusion objective and --confusion MODEL go together. Give both or neither."
            )
        confusion = _read_confusion(Path(settings.confusion), labels) if settings.confusion else None
        return Objective(name, _CHILD_COST[settings.nodes], confusion)

    @property
    def is_mean(self) -> bool:
        """Whether the sum is divided by the nodes' total load, as the thesis's measures are."""
        return self.name in ("entropy", "gini")

    def node_costs(self, branches: np.ndarray, separated: np.ndarray | float) -> np.ndarray:
        """`branches` has a row of children's loads for each node, padded with zeros.

        `separated` is the confusion between labels that the node sends different ways.
        """
        load, children = branches.sum(axis=-1), np.count_nonzero(branches, axis=-1)
        if self.name == "gini":
            return load - (branches**2).sum(axis=-1) / load
        if self.name == "entropy":
            own = (branches * np.log(np.where(branches, branches, 1))).sum(axis=-1)
            return (load * np.log(load) - own) / np.log(children)
        latency = load * (1 + self.child_cost * children)
        # Dasgupta's cost: labels that are mixed up should be told apart by a node that has little else to do.
        return latency if self.name == "latency" else load * separated + _TIE_BREAK * latency


def _read_confusion(source: Path, labels: Sequence[str]) -> np.ndarray:
    """From a model's held-out scores, or from a file of what `ehtnn evaluate --json` printed."""
    numbers, matrix = {label: index for index, label in enumerate(labels)}, np.zeros((len(labels),) * 2)
    try:
        classes: Mapping[str, Any]
        if source.suffix.lower() == ".json" and source.name != "manifest.json":
            classes = json.loads(read_settings(source, 64 << 20))["classes"]
        else:
            with open_bundle(source) as bundle:
                classes = bundle.manifest.provenance[HELD_OUT_SCORES]["classes"]
        for label in classes.keys() & numbers.keys():
            for other in classes[label]["taken_for"].keys() & numbers.keys():
                matrix[numbers[label], numbers[other]] = (
                    classes[label]["taken_for"][other] / classes[label]["clips"]
                )
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise RecipeError(
            f"{source} holds no confusion matrix. Give a run, or a .json file from `ehtnn evaluate --json`."
        ) from error
    if not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise RecipeError(f"{source} holds a count that is not a number of clips. Write it again.")
    if not classes.keys() & numbers.keys():
        raise RecipeError(f"{source} scores none of the data's labels. Give a model of this data.")
    return (matrix + matrix.T) / (matrix.sum() or 1)
