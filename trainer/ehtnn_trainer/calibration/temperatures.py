"""Calibrating each node's confidence on held-out clips. A temperature never changes which child wins."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.bundle.manifest import Decision, LabelTree
from ehtnn.tree import Node

_LOG_TEMPERATURES = np.linspace(np.log(0.2), np.log(10), 160)
# Deep nodes see a handful of clips, often all right, which alone would call for total certainty. So
# one temperature is fitted for the whole tree, near 1, and each node's stays near that.
_TREE_SPREAD = 0.5
_NODE_SPREAD = 0.15


def calibrate(
    tree: LabelTree, truth: Sequence[str], logits: Sequence[Mapping[str, Sequence[float]]]
) -> LabelTree:
    counts = Counter(label for label in truth if label in tree.label_mix)
    if not counts:
        return tree
    # Clips are weighed to the label mix that the model expects, and then to the evidence that they hold.
    weights = np.array([tree.label_mix[label] / counts[label] if label in counts else 0 for label in truth])
    weights *= weights.sum() / (weights**2).sum()
    losses = {
        node.name: _losses(node, tree.decisions[node.name], truth, logits, weights)
        for node in tree.root.walk()
    }
    shared = _best(np.sum(list(losses.values()), axis=0), 0.0, _TREE_SPREAD)
    decisions = {
        name: replace(
            decision, temperature=round(float(np.exp(_best(losses[name], shared, _NODE_SPREAD))), 3)
        )
        for name, decision in tree.decisions.items()
    }
    return replace(tree, decisions=decisions)


def _losses(
    node: Node,
    decision: Decision,
    truth: Sequence[str],
    logits: Sequence[Mapping[str, Sequence[float]]],
    weights: NDArray[Any],
) -> NDArray[Any]:
    """The node's log loss on its own clips, at each candidate temperature."""
    branch = node.branches
    own = [index for index, label in enumerate(truth) if label in branch]
    if not own:
        return np.zeros_like(_LOG_TEMPERATURES)
    scores = np.array([logits[index][node.name] for index in own]) + decision.offsets
    scores -= scores[np.arange(len(own)), [branch[truth[index]] for index in own]][:, None]
    return np.array(
        [np.logaddexp.reduce(scores / t, axis=1) @ weights[own] for t in np.exp(_LOG_TEMPERATURES)]
    )


def _best(losses: NDArray[Any], centre: float, spread: float) -> float:
    return float(_LOG_TEMPERATURES[np.argmin(losses + ((_LOG_TEMPERATURES - centre) / spread) ** 2 / 2)])
