"""Training batches. Each depends on the seed and its step alone, so a run repeats and resumes exactly."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ehtnn.audio import Floats
from ehtnn.frontend import FrontEnd
from ehtnn.manifest import Mode
from ehtnn.tree import SILENCE, Node
from ehtnn_trainer.augment import Augmenter
from ehtnn_trainer.balance import sampling_weights
from ehtnn_trainer.decoding import Recording
from ehtnn_trainer.frame_bank import FrameBank
from ehtnn_trainer.recipe import Recipe

_BATCH_SIZE = 48
_SMOOTHING = 0.05


class Batches:
    def __init__(
        self,
        recordings: Sequence[Recording],
        roots: Sequence[Node],
        frontend: FrontEnd,
        mode: Mode,
        recipe: Recipe,
    ) -> None:
        self._seed, self._size = recipe.seed, recipe.batch_size or _BATCH_SIZE
        self._labels = label_numbers(recordings, roots)
        # The last row, of zeros, is for an absent value.
        sizes = [len(root.labels) for root in roots]
        self._targets = [np.eye(size + 1, size, dtype=np.float32) * (1 - _SMOOTHING) for size in sizes]
        for targets in self._targets:
            targets[:-1] += _SMOOTHING / targets.shape[1]
        weights = np.sum([_clip_weights(column) for column in self._labels.T], axis=0)
        self._cumulative = np.cumsum(weights)
        self.shown = [
            {label: float(weights[column == number].sum()) for number, label in enumerate(root.labels)}
            for column, root in zip(self._labels.T, roots, strict=True)
        ]
        """For each tree, how often each label is drawn, in proportion."""
        self.frames = frontend.frame_count(round(mode.window_seconds * frontend.sample_rate))
        noise = np.flatnonzero([item.label == SILENCE for item in recordings])
        self._augment = Augmenter(
            FrameBank(recordings, frontend, mode), noise, frontend, self.frames, recipe.augmentation
        )

    def __getitem__(self, step: int) -> tuple[Floats, Floats]:
        """Windows, and each tree's targets side by side."""
        random = np.random.default_rng([self._seed, step])
        clips = np.searchsorted(self._cumulative, random.uniform(0, self._cumulative[-1], self._size))
        targets = [table[column] for table, column in zip(self._targets, self._labels[clips].T, strict=True)]
        return self._augment(clips, random)[..., None], np.concatenate(targets, axis=1)


def label_numbers(recordings: Sequence[Recording], roots: Sequence[Node]) -> np.ndarray:
    """Shaped (clips, trees): the label's place among its tree's, or -1 if the tree lacks it."""
    numbers = [{label: number for number, label in enumerate(root.labels)} for root in roots]
    rows = [[known.get(item.clip.value(i), -1) for i, known in enumerate(numbers)] for item in recordings]
    return np.array(rows, int).reshape(-1, len(roots))


def _clip_weights(labels: np.ndarray) -> list[float]:
    counts = Counter(labels.tolist())
    weights = sampling_weights(counts)
    return [weights[label] / counts[label] if label >= 0 else 0.0 for label in labels.tolist()]
