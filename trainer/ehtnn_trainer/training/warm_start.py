"""Starting networks from the pretrained trunk and gate, or from an earlier run. Weights go by name."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import keras
import numpy as np

import ehtnn_models
from ehtnn.tree import Node, leaves_of
from ehtnn_exporter.trained import Trained
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.networks import GATE, TRUNK
from ehtnn_trainer.trees.arrange import below_gate

PRETRAINED_WEIGHTS = Path(ehtnn_models.__file__).parent / "general" / "weights.npz"
_HEAD = "head"

Branch = TypeVar("Branch", bound=Node | str)
Weights = Mapping[str, np.ndarray]


def named_variables(network: keras.Model, *, has_head: bool = True) -> dict[str, keras.Variable]:
    """By names such as "Conv2D.2/kernel". The last layer of a node that has weights is "head".

    Keras numbers its layers across the whole process, so their own names differ from run to run.
    """
    layers, seen, named = [layer for layer in network.layers if layer.weights], Counter[str](), {}
    for layer in layers:
        seen[kind := type(layer).__name__] += 1
        name = _HEAD if has_head and layer is layers[-1] else f"{kind}.{seen[kind]}"
        for variable in layer.weights:
            seen[key := f"{name}/{variable.name}"] += 1  # A layer of layers repeats its variables' names.
            named[key if seen[key] == 1 else f"{key}.{seen[key]}"] = variable
    return named


def named_weights(network: keras.Model, *, has_head: bool = True) -> dict[str, np.ndarray]:
    """The values of `named_variables`."""
    variables = named_variables(network, has_head=has_head)
    return {name: np.array(keras.ops.convert_to_numpy(variable)) for name, variable in variables.items()}


def pretrained_weights(part: str) -> dict[str, np.ndarray]:
    """Of the `TRUNK`, which has no head, or of the `GATE`."""
    with np.load(PRETRAINED_WEIGHTS) as stored:
        prefix = f"{part}/"
        return {name.removeprefix(prefix): stored[name] for name in stored.files if name.startswith(prefix)}


def save_pretrained(root: keras.Model, gate: keras.Model) -> None:
    """Replace the shipped weights with the trunk of a root node, and with a gate."""
    parts = {TRUNK: _body(named_weights(root)), GATE: named_weights(gate)}
    arrays = {f"{part}/{name}": array for part, each in parts.items() for name, array in each.items()}
    np.savez_compressed(PRETRAINED_WEIGHTS, allow_pickle=False, **arrays)


def load_pretrained(trunk: keras.Model, gate: keras.Model | None) -> None:
    """`trunk` is the stage that holds the trunk: a root node, or the stage `TRUNK` itself."""
    _assign(_body(named_variables(trunk, has_head=trunk.name != TRUNK)), pretrained_weights(TRUNK))
    if gate is not None:
        _assign(named_variables(gate), pretrained_weights(GATE))


def warm_start(earlier: Trained, roots: Mapping[str, Node], networks: Mapping[str, keras.Model]) -> None:
    """Keep the trunk, and give each node the weights of the earlier node that is most like it.

    Raises `RecipeError` if the layers differ from the earlier run's.
    """
    for stage in {TRUNK, GATE} & networks.keys() & earlier.networks.keys():
        _assign(named_variables(networks[stage]), named_weights(earlier.networks[stage]))
    for column, root in roots.items():
        old_root, *old_others = below_gate(earlier.manifest.trees[column].root).walk()
        for node in below_gate(root).walk():
            # A root's shape can differ from the other nodes', so only like is matched with like.
            old = old_root if node is below_gate(root) else _most_like(node, old_others)
            if old is not None:
                _copy_node(old, earlier.networks[old.name], node, networks[node.name])


def warm_start_node(earlier: Trained, column: str, node: Node, network: keras.Model) -> None:
    """For independent nodes. The root has trained on the most, so it serves where no node is alike."""
    old_root = earlier.manifest.trees[column].root
    old = _most_like(node, old_root.walk()) or old_root
    _copy_node(old, earlier.networks[old.name], node, network)


def _copy_node(old: Node, old_network: keras.Model, node: Node, network: keras.Model) -> None:
    """Each of the head's columns starts as that of its counterpart."""
    before, variables, now = named_weights(old_network), named_variables(network), named_weights(network)
    _assign(_body(variables), _body(before))
    old_columns = _columns(old, before)
    for index, column in enumerate(_columns(node, now)):
        if (counterpart := _most_like(column, old_columns)) is not None:
            for name in now.keys() - _body(now).keys():
                now[name][..., index] = before[name][..., old_columns.index(counterpart)]
    _assign(variables, now | _body(before))


def _columns(node: Node, weights: Weights) -> tuple[Node | str, ...]:
    """A head scores either the node's leaves or its children."""
    return node.leaves if len(weights[f"{_HEAD}/bias"]) == len(node.leaves) else node.children


def _body(named: Mapping[str, keras.Variable]) -> dict[str, keras.Variable]:
    return {name: item for name, item in named.items() if not name.startswith(f"{_HEAD}/")}


def _assign(variables: Mapping[str, keras.Variable], weights: Weights) -> None:
    for name in sorted(variables.keys() | weights.keys()):
        if (
            name not in variables
            or name not in weights
            or tuple(variables[name].shape) != weights[name].shape
        ):
            raise RecipeError(
                f"The run's network differs from this one at {name}. Keep its network, or train anew."
            )
    for name, variable in variables.items():
        variable.assign(weights[name])


def _most_like(branch: Node | str, candidates: Iterable[Branch]) -> Branch | None:
    """The candidate whose labels overlap the branch's the most, if any does."""
    labels = set(leaves_of(branch))

    def likeness(other: Branch) -> float:
        return len(labels.intersection(leaves_of(other))) / len(labels.union(leaves_of(other)))

    return max(filter(likeness, candidates), key=likeness, default=None)
