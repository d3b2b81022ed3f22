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


class Batches:
    def __init__(
        self, recordings: Sequence[Recording], root: Node, frontend: FrontEnd, mode: Mode, recipe: Recipe
    ) -> None:
        self._recipe = recipe
        self._targets = np.eye(len(root.labels), dtype=np.float32)
        numbers = {label: number for number, label in enumerate(root.labels)}
        self._labels = np.array([numbers[item.label] for item in recordings])
        counts = Counter(item.label for item in recordings)
        weights = sampling_weights(counts)
        self._cumulative = np.cumsum([weights[item.label] / counts[item.label] for item in recordings])
        self.frames = frontend.frame_count(round(mode.window_seconds * frontend.sample_rate))
        noise = np.flatnonzero([item.label == SILENCE for item in recordings])
        self._augment = Augmenter(
            FrameBank(recordings, frontend, mode), noise, frontend, self.frames, recipe.augmentation
        )

    def __getitem__(self, step: int) -> tuple[Floats, Floats]:
        random = np.random.default_rng([self._recipe.seed, step])
        clips = np.searchsorted(
            self._cumulative, random.uniform(0, self._cumulative[-1], self._recipe.batch_size)
        )
        return self._augment(clips, random)[..., None], self._targets[self._labels[clips]]
