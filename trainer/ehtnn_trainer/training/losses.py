"""The loss of a whole tree: its labels', and with a teacher also the teacher's answers' and hints'."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from keras import ops

from ehtnn.tree import RESERVED_LABELS, Node

_HINT_WEIGHT = 1.0
_EXCLUDED = -1e4


def tree_loss(adjustments: Sequence[Sequence[float]], taught: Sequence[Node]) -> Callable[[Any, Any], Any]:
    """`adjustments` has a row for each tree and the gate. `taught` are the trees, if there is a teacher.

    Targets are laid out as `Batches` gives them. The teacher chooses only among a tree's own labels: whether
    a piece of unlabelled speech is one of them at all, nobody knows.
    """
    own = [[_EXCLUDED * (label in RESERVED_LABELS) for label in root.labels] for root in taught]
    labels, answers = sum(map(len, adjustments)), sum(map(len, own))

    def loss(targets: Any, outputs: Any) -> Any:
        total = _cross_entropy(targets[:, :labels], outputs, adjustments)
        if not taught:
            return total
        hints = targets[:, labels + answers :]
        has_hints = ops.cast(ops.any(ops.not_equal(hints, 0), -1), "float32")
        total += _cross_entropy(targets[:, labels : labels + answers], outputs, own)
        return total + _HINT_WEIGHT * has_hints * ops.mean(ops.square(hints - outputs[:, labels:]), -1)

    return loss


def _cross_entropy(targets: Any, log_probabilities: Any, shifts: Sequence[Sequence[float]]) -> Any:
    shifted = [
        ops.log_softmax(log_probabilities[:, end - len(row) : end] + ops.array(row, "float32"))
        for row, end in zip(shifts, accumulate(map(len, shifts)), strict=True)
    ]
    return -ops.sum(targets * ops.concatenate(shifted, -1), -1)
