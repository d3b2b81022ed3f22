"""Class imbalance: how often each is shown in training, and how the loss allows for that."""

from collections.abc import Mapping
from math import log, sqrt
from typing import TypeVar

from ehtnn.tree import RESERVED_LABELS

Label = TypeVar("Label")

_MEMORISED_CLIPS = 100
_LEARNABLE_CLIPS = 10


def expected_mix(counts: Mapping[str, int], given: Mapping[str, float] | str) -> dict[str, float]:
    """Equal weights, except that a label with too few clips to learn does not win every unclear clip."""
    if isinstance(given, str):
        return corpus_mix(counts)
    enough = min(_LEARNABLE_CLIPS, max(n for label, n in counts.items() if label not in RESERVED_LABELS))
    return {label: float(given.get(label, min(1, count / enough))) for label, count in counts.items()}


def corpus_mix(counts: Mapping[str, int]) -> dict[str, float]:
    """Weights in proportion to the counts, with a mean of 1."""
    return {label: count * len(counts) / sum(counts.values()) for label, count in counts.items()}


def sampling_weights(counts: Mapping[Label, int]) -> dict[Label, float]:
    """The square root of each count: a rare label is shown more, but not as much as a common one."""
    return {label: sqrt(count) for label, count in counts.items()}


def logit_adjustments(
    counts: Mapping[str, int], shown: Mapping[str, float], label_mix: Mapping[str, float]
) -> dict[str, float]:
    """What training adds to each label's log-probability, so that the nodes learn for `label_mix`.

    That is the label's share of what is `shown` over its share in the mix. A network also fits a label of
    few clips too tightly and misses new ones, so such a label counts as rarer than it was shown.

    Adjusting each node after training would do less: a rare label would gain only what its whole
    branch gains, and lose to a common look-alike on the other side of the root.
    """
    return {
        label: log(weight * sqrt(counts[label] / (counts[label] + _MEMORISED_CLIPS)) / label_mix[label])
        for label, weight in shown.items()
    }
