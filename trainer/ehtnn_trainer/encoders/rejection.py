"""Open-set rejection. A linear probe gives a label to anything on its side of a plane, however far away."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.encoders.probe import Examples

_MOST_CLIPS = 4_000
# Another voice is about twice as similar to a word's centroid as this, and another word less so.
_HIGHEST_THRESHOLD = 0.275
_MARGIN = 0.05


class Centroids(NamedTuple):
    """A clip keeps a label only if its cosine similarity to that label's centroid reaches the threshold."""

    mean: Floats
    spread: Floats
    """These two standardise the features."""
    directions: Floats
    """Unit columns, one for each label."""
    thresholds: Floats

    def of(self, numbers: Sequence[int]) -> "Centroids":
        """For these labels alone."""
        return self._replace(directions=self.directions[:, numbers], thresholds=self.thresholds[[*numbers]])


def fit_centroids(examples: Examples, layers: range, labels: Sequence[str]) -> Centroids:
    """No threshold rejects the label's own clips, however varied. Reserved labels are never rejected."""
    examples = examples.at_most(_MOST_CLIPS)
    features = examples.features(layers)
    mean, spread = features.mean(axis=0), features.std(axis=0) + np.float32(1e-4)
    units = _unit((features - mean) / spread)
    directions, thresholds = np.zeros((len(mean), len(labels)), "f"), np.full(len(labels), -1, "f")
    for number, label in enumerate(labels):
        if label not in RESERVED_LABELS and len(own := units[examples.labels == number]):
            directions[:, number] = _unit(own.mean(axis=0))
            lowest = np.percentile(own @ directions[:, number], 2)
            thresholds[number] = min(_HIGHEST_THRESHOLD, lowest - _MARGIN)
    return Centroids(mean, spread, directions, thresholds)


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + np.float32(1e-9))
