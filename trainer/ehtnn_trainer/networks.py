"""The default CNNs: a trunk at the root, and a small block on its parent's features at every other node.

Only stock Keras layers are used, so any back end trains them and a stored run needs no code of ours.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import layers

from ehtnn.bundle.manifest import FromFrontEnd, FromStage, Stage
from ehtnn.frontend import FrontEnd
from ehtnn.tree import RESERVED_LABELS, Node, leaves_of

Tensor: TypeAlias = Any

LOGITS, FEATURES = "logits", "features"
TRUNK, GATE, HINTS = "trunk", "gate", "hints"
# A second is 48 frames and three quarters 36, which halve well: int8 kernels take rows in threes or fours.
SMALL_FRONTEND = FrontEnd(hop_size=330)
_RANGE_NATS = 14.0  # 61 dB
_FOLD = 2
_DROPOUT = 0.1


@dataclass(frozen=True)
class Network:
    """Two functions that apply new Keras layers to a tensor, and return a (batch, time, any, channels) map.

    `trunk` gets the spectrogram, shaped (batch, frames, bands, 1). `block` gets a node's parent's map.
    Each node pools its map and adds a dense layer over its children.
    """

    trunk: Callable[[Tensor], Tensor]
    block: Callable[[Tensor], Tensor]


def default_network(width: float = 1.0, *, gated: bool = False) -> Network:
    """`width` scales the channels. Below a gate, the trunk gets a spectrogram that is already normalised."""

    def trunk(spectrogram: Tensor) -> Tensor:
        def channels(count: int) -> int:
            return 4 * max(1, round(count * width / 4))

        frames, bands = spectrogram.shape[1:3]
        # Int8 kernels are slow on one input channel, so neighbouring bands are folded into channels.
        x = layers.Reshape((frames, bands // _FOLD, _FOLD))(
            spectrogram if gated else normalise_level(spectrogram)
        )
        # Two convolutions over time and frequency let a sound be recognised at any pitch.
        x = _convolve(x, channels(8), (3, 2), (2, 1))
        x = _convolve(x, channels(16), (3, 3), (1, 2))
        x = layers.Reshape((x.shape[1], 1, x.shape[2] * x.shape[3]))(x)
        x = _convolve(x, channels(48), (1, 1))
        return _halving_block(_halving_block(x, channels(56)), channels(80))

    return Network(trunk, residual_block)


def normalise_level(spectrogram: Tensor, range_nats: float = _RANGE_NATS) -> Tensor:
    """Keep the top of a window's range, so that loudness and faint noise change nothing."""
    # The range is taken from the peak, since adding it to every cell is slow in ONNX Runtime.
    floor = layers.Rescaling(1.0, -range_nats)(layers.GlobalMaxPooling2D(keepdims=True)(spectrogram))
    return layers.ReLU()(layers.Subtract()([spectrogram, floor]))


def _gate_logits(normalised: Tensor) -> Tensor:
    """Background, or worth a look? It does a fifteenth of the trunk's arithmetic."""
    x = layers.Reshape((normalised.shape[1], 1, normalised.shape[2]))(normalised)
    for _ in range(3):
        x = _convolve(x, 16, (3, 1), (2, 1))
    return layers.Dense(2)(layers.GlobalMaxPooling2D()(x))


def residual_block(features: Tensor) -> Tensor:
    """It starts as the identity, so a deep node learns as fast as the root."""
    channels = features.shape[-1]
    x = layers.Conv2D(max(4, channels // 4), (3, 1), padding="same", activation="relu")(features)
    return layers.Add()([features, layers.Conv2D(channels, 1, kernel_initializer="zeros")(x)])


def _convolve(
    x: Tensor, channels: int, kernel: tuple[int, int], strides: tuple[int, int] = (1, 1), *, relu: bool = True
) -> Tensor:
    x = layers.Conv2D(channels, kernel, strides, "same", use_bias=False)(x)
    x = layers.BatchNormalization(momentum=0.9)(x)
    return layers.ReLU()(x) if relu else x


def _halving_block(x: Tensor, channels: int) -> Tensor:
    long_way = _convolve(_convolve(x, channels, (5, 1), (2, 1)), channels, (5, 1), relu=False)
    return layers.ReLU()(layers.Add()([long_way, _convolve(x, channels, (1, 1), (2, 1), relu=False)]))


class _Head(NamedTuple):
    """The columns, from `start` on, of a dense layer that has one for each leaf of some node."""

    layer: layers.Dense
    start: int = 0


def _best_of_each_child(node: Node, by_leaf: Tensor) -> Tensor:
    if node.height == 1:
        return by_leaf
    parts, start = [], 0
    for branch, run in groupby(node.children, lambda child: isinstance(child, Node) and child):
        stop = start + sum(len(leaves_of(child)) for child in run)
        part, start = by_leaf[:, start:stop], stop
        parts.append(keras.ops.max(part, 1, keepdims=True) if branch else part)
    return keras.ops.concatenate(parts, 1)


def _has_reserved_label(node: Node) -> bool:
    return not set(RESERVED_LABELS).isdisjoint(node.leaves)


def refining_nodes(root: Node) -> list[Node]:
    """Those whose parent scores every leaf, so that they only decide again among some of them."""
    parents = (node for node in root.walk() if not _has_reserved_label(node))
    return [child for node in parents for child in node.children if isinstance(child, Node)]


@dataclass(frozen=True)
class TreeNetwork:
    stages: dict[str, Stage]
    networks: dict[str, keras.Model]
    """One for each stage. A node's stage has its name."""
    joint: keras.Model
    """All of them as one model, for training. It gives a dict, whose values are shaped (batch, classes).

    `tree_output(i)` and `GATE` are log-probabilities. Each of the `refining_nodes` has the logits of its
    leaves, under its name. For a teacher there are also `distilled_output(i)`, which repeats the tree's,
    and `HINTS`, which a layer that is no part of a stage reads from the trunk's features.
    """
    tied: list[tuple[layers.Dense, _Head]]
    """The dense layer of each stage whose node trains an ancestor's in its place."""

    def trained_networks(self) -> dict[str, keras.Model]:
        """The stages as they must be saved, with the weights that `joint` has now."""
        for own, (shared, start) in self.tied:
            own.set_weights([weight[..., start : start + own.units] for weight in shared.get_weights()])
        return self.networks


def tree_output(index: int) -> str:
    """The name of the joint model's output for a label column."""
    return f"tree{index}"


def distilled_output(index: int) -> str:
    """The name under which that output is compared with a teacher's soft labels."""
    return f"distilled{index}"


def build_tree_network(
    roots: list[Node],
    network: Network,
    source: FromFrontEnd,
    bands: int,
    gated: bool,
    hints: int = 0,
    *,
    scores_leaves: bool = True,
) -> TreeNetwork:
    """`roots` lie below any gate. A lone one holds the trunk; several share it as a stage of its own.

    Labels that are grouped by their counts need not sound alike, and no hyperplane parts such groups. So a
    node over ordinary labels scores each of its leaves, and a child gets the logit of its best one. Such
    nodes share one dense layer. Without `scores_leaves`, the whole tree is a hierarchical softmax.
    """
    stages, networks, tied = {}, {}, []
    # Each of several columns is decided by a small part of the window, which a mean would dilute.
    pooling = layers.GlobalAveragePooling2D if len(roots) == 1 else layers.GlobalMaxPooling2D

    maps, outputs = [], {}

    def add(name: str, reads: FromFrontEnd | FromStage, inputs: Tensor, results: dict[str, Tensor]) -> Any:
        stages[name] = Stage(reads, tuple(results))
        networks[name] = keras.Model(inputs, list(results.values()), name=name)
        return networks[name]

    def log_probabilities(
        node: Node, reads: FromFrontEnd | FromStage, tensor: Tensor, above: _Head | None = None
    ) -> Iterator[tuple[tuple[Node | str, ...], Tensor]]:
        """Of the branches at this node and at all below it, but for the refining nodes."""
        inputs = keras.Input(tensor.shape[1:])
        features = (network.trunk if [node] == roots else network.block)(inputs)
        pooled = layers.Dropout(_DROPOUT)(pooling()(features))
        summary, below = keras.Model(inputs, [pooled, features], name=node.name)(tensor)
        maps.append(below)
        by_leaf = scores_leaves and not _has_reserved_label(node)
        branches = node.leaves if by_leaf else node.children
        own = layers.Dense(len(branches))
        logits = _best_of_each_child(node, own(pooled)) if by_leaf else own(pooled)
        add(node.name, reads, inputs, {LOGITS: logits} | ({FEATURES: features} if node.height > 1 else {}))
        head = _Head(own)
        if above is None:
            yield branches, keras.ops.log_softmax(own(summary))
        else:
            if above.layer.kernel.shape[0] == pooled.shape[1]:  # A user's block can change the width.
                tied.append((own, head := above))
            outputs[node.name] = head.layer(summary)[:, head.start : head.start + own.units]
        for child in node.children:
            if isinstance(child, Node):
                yield from log_probabilities(
                    child, FromStage(node.name, FEATURES), below, head if by_leaf else None
                )
            head = head._replace(start=head.start + len(leaves_of(child)))

    top = spectrogram = keras.Input((source.max_frames, bands, 1))
    reads: FromFrontEnd | FromStage = source
    if gated:
        normalised = normalise_level(inputs := keras.Input(spectrogram.shape[1:]))
        logits, top = add(GATE, source, inputs, {LOGITS: _gate_logits(normalised), FEATURES: normalised})(top)
        reads, outputs[GATE] = FromStage(GATE, FEATURES), keras.ops.log_softmax(logits)
    if len(roots) > 1:
        inputs = keras.Input(spectrogram.shape[1:])
        (top,) = keras.tree.flatten(add(TRUNK, reads, inputs, {FEATURES: network.trunk(inputs)})(top))
        reads = FromStage(TRUNK, FEATURES)
    for index, root in enumerate(roots):
        branches, parts = zip(*log_probabilities(root, reads, top), strict=True)
        children = [set(leaves_of(child)) for each in branches for child in each]
        on_path = np.array([[label in below for label in root.labels] for below in children], np.float32)
        by_child = keras.ops.concatenate([*parts], -1)
        outputs[tree_output(index)] = keras.ops.matmul(by_child, on_path)
    if hints:
        for index in range(len(roots)):
            outputs[distilled_output(index)] = layers.Identity()(outputs[tree_output(index)])
        outputs[HINTS] = layers.Dense(hints)(pooling()(maps[0] if len(roots) == 1 else top))
    return TreeNetwork(stages, networks, keras.Model(spectrogram, outputs), tied)
