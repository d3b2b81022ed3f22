"""The loss of each named output of a tree's joint model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from keras import ops

from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn_trainer.networks import HINTS, distilled_output

Loss = Callable[[Any, Any], Any]
"""From targets and outputs, each shaped (batch, classes), to a loss for each row."""

_EXCLUDED = -1e4


def tree_losses(
    adjustments: Mapping[str, Sequence[float]], distilled: Sequence[Node] = ()
) -> dict[str, Loss]:
    """By output. `adjustments` are added to each output's log-probabilities. Zero targets are ignored.

    `distilled` are the trees, if there is a teacher. It chooses only among a tree's ordinary labels, since
    nobody knows whether a chunk of unlabelled speech is one of them at all.
    """
    losses = {name: _cross_entropy(row) for name, row in adjustments.items()}
    for index, root in enumerate(distilled):
        ordinary = [_EXCLUDED * (label in RESERVED_LABELS) for label in root.labels]
        losses[distilled_output(index)] = _cross_entropy(ordinary)
    return losses | ({HINTS: _hint_loss} if distilled else {})


def _cross_entropy(shifts: Sequence[float]) -> Loss:
    def cross_entropy(targets: Any, log_probabilities: Any) -> Any:
        return -ops.sum(targets * ops.log_softmax(log_probabilities + ops.array(shifts, "float32")), -1)

    return cross_entropy


def _hint_loss(hints: Any, outputs: Any) -> Any:
    has_hints = ops.cast(ops.any(ops.not_equal(hints, 0), -1), "float32")
    return has_hints * ops.mean(ops.square(hints - outputs), -1)
