"""Lopsided classes: how often each is shown in training, and how the logits are put right afterwards."""

from collections.abc import Mapping
from math import log, sqrt

from ehtnn.tree import Node

_MEMORISED_CLIPS = 100


def sampling_weights(counts: Mapping[str, int]) -> dict[str, float]:
    """The square root of each count: rare labels are shown more, but not so much as to be learnt by heart."""
    return {label: sqrt(count) for label, count in counts.items()}


def uniform_offsets(root: Node, counts: Mapping[str, int]) -> dict[str, tuple[float, ...]]:
    """For each node, what to add to its logits so that every label is expected equally.

    That is each branch's wanted share over its share in training. A network also fits a label of few
    clips too tightly and misses new ones, so such a label counts as rarer than it was shown.
    """
    learnt = {
        label: weight * sqrt(counts[label] / (counts[label] + _MEMORISED_CLIPS))
        for label, weight in sampling_weights(counts).items()
    }
    trained, wanted = root.branch_weights(learnt), root.branch_weights(dict.fromkeys(counts, 1.0))
    return {
        name: tuple(
            log(goal / sum(wanted[name])) - log(share / sum(shares))
            for goal, share in zip(wanted[name], shares, strict=True)
        )
        for name, shares in trained.items()
    }
