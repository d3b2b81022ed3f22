"""Starting a tree from the weights of an earlier one, or from the general trunk."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import keras

from ehtnn.tree import Node, leaves_of
from ehtnn_exporter.trained import Trained
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.networks import GATE, TRUNK
from ehtnn_trainer.training.general import general_weights
from ehtnn_trainer.trees.gate import below_gate

Branch = TypeVar("Branch", bound=Node | str)


def carry_over(earlier: Trained, roots: Mapping[str, Node], networks: Mapping[str, keras.Model]) -> None:
    """Keep the trunk, and give each node the weights of the earlier node that is most like it."""
    for stage in {TRUNK, GATE} & networks.keys() & earlier.networks.keys():
        _copy(earlier.networks[stage].get_weights(), networks[stage])
    for column, root in roots.items():
        old_root, *old_others = below_gate(earlier.manifest.trees[column].root).walk()
        for node in below_gate(root).walk():
            # A root's shape can differ from the other nodes', so only like is matched with like.
            old = old_root if node is below_gate(root) else _most_like(node, old_others)
            if old is not None:
                _copy_node(old, earlier.networks[old.name], node, networks[node.name])


def start_from_general(trunk: keras.Model, gate: keras.Model | None) -> None:
    """`trunk` is the stage that begins with it."""
    weights = general_weights("trunk")
    trunk.set_weights(weights + trunk.get_weights()[len(weights) :])
    if gate is not None:
        gate.set_weights(general_weights("gate"))


def carry_over_node(earlier: Trained, column: str, node: Node, network: keras.Model) -> None:
    """For independent nodes. The root has heard the most, so it serves where no node is alike."""
    old_root = earlier.manifest.trees[column].root
    old = _most_like(node, old_root.walk()) or old_root
    _copy_node(old, earlier.networks[old.name], node, network)


def _copy_node(old: Node, old_network: keras.Model, node: Node, network: keras.Model) -> None:
    """The last layer has a column for each child. A child keeps the column of its counterpart."""
    *body, old_kernel, old_bias = _weights_with_head_last(old_network)
    *_, kernel, bias = _weights_with_head_last(network)
    values = [keras.ops.convert_to_numpy(weight) for weight in (old_kernel, old_bias, kernel, bias)]
    _check_shapes([*body, values[0][:, 0]], [*_weights_with_head_last(network)[:-2], values[2][:, 0]])
    for index, child in enumerate(node.children):
        if (counterpart := _most_like(child, old.children)) is not None:
            place = old.children.index(counterpart)
            values[2][:, index], values[3][index] = values[0][:, place], values[1][place]
    for weight, value in zip(_weights_with_head_last(network), [*body, *values[2:]], strict=True):
        weight.assign(value)


def _weights_with_head_last(network: keras.Model) -> list[keras.Variable]:
    *body, head = (layer for layer in network.layers if layer.weights)
    return [weight for layer in (*body, head) for weight in layer.weights]


def _copy(weights: list[keras.Variable], network: keras.Model) -> None:
    _check_shapes(weights, network.weights)
    network.set_weights(weights)


def _check_shapes(old: list[keras.Variable], new: list[keras.Variable]) -> None:
    if [tuple(weight.shape) for weight in old] != [tuple(weight.shape) for weight in new]:
        raise RecipeError(
            "The run's network differs from this one. Keep its width and network, or train anew."
        )


def _most_like(branch: Node | str, candidates: Iterable[Branch]) -> Branch | None:
    """The candidate whose labels overlap the branch's the most, if any does."""
    labels = set(leaves_of(branch))

    def likeness(other: Branch) -> float:
        return len(labels.intersection(leaves_of(other))) / len(labels.union(leaves_of(other)))

    return max(filter(likeness, candidates), key=likeness, default=None)
