"""Training batches. Each depends on the seed, its step and the last mining, so a run resumes exactly."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.frontend import FrontEnd
from ehtnn.tree import RESERVED_LABELS, SILENCE, Node
from ehtnn_trainer.augment.feature_store import FeatureStore
from ehtnn_trainer.augment.spectrogram import Augmenter
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.networks import GATE, HINTS, distilled_output, refining_nodes, tree_output
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import sampling_weights

_BATCH_SIZE, _DISTILLING_BATCH_SIZE = 48, 64
_CHUNK_SHARES, _LEAST_SHARE_WITH_WORDS = (0.12, 0.7), 0.5
_SMOOTHING = 0.05
_MINING_BATCH = 256
# A negative that is taken for a command is shown this much more. Some are commands, so there is a limit.
_HARDEST = 12


Batch = tuple[Floats, dict[str, Floats]]
"""Log-mel windows shaped (clips, frames, bands, 1), and the targets of each of the joint model's outputs."""


class DistillationTargets(NamedTuple):
    """From a teacher."""

    chunks: list[Recording]
    """Of unlabelled audio."""
    is_speech: np.ndarray
    """Whether each was cut out of running speech."""
    sampling_weights: np.ndarray
    """How often each chunk is drawn, in proportion."""
    soft_labels: Sequence[Floats]
    """For each tree, the teacher's probabilities, shaped (chunks, labels)."""
    hints: Floats
    """For each training clip and then each chunk, a projection of the teacher's embedding; or zeros."""


class Batches:
    """The batch of each step. `roots` lie below any gate, and the size is rounded up to suit `devices`."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        roots: Sequence[Node],
        gated: bool,
        frontend: FrontEnd,
        mode: Mode,
        settings: TrainingSettings,
        teacher: DistillationTargets | None = None,
        devices: int = 1,
    ) -> None:
        size = settings.batch_size or (_DISTILLING_BATCH_SIZE if teacher else _BATCH_SIZE)
        self._seed, self.size, self._teacher = settings.seed, devices * ceil(size / devices), teacher
        chunks = teacher.chunks if teacher else []
        self._chunk_ends = np.cumsum(teacher.sampling_weights if teacher else [])
        # The fewer clips have labels, the more of a batch is the teacher's.
        spoken = sum(item.label not in RESERVED_LABELS for item in recordings)
        share = np.clip(1 / (1 + 6 * sqrt(spoken / len(chunks))), *_CHUNK_SHARES) if chunks else 0
        is_speech = teacher.is_speech if teacher else np.zeros(0, bool)
        share = share if is_speech.all() else max(share, _LEAST_SHARE_WITH_WORDS)
        self._chunk_count = min(round(share * self.size), self.size - 1)
        labels = label_numbers(recordings, roots)
        self._weights = np.sum([_clip_weights(column) for column in labels.T], axis=0)
        self.shown = [
            {label: float(self._weights[column == number].sum()) for number, label in enumerate(root.labels)}
            for column, root in zip(labels.T, roots, strict=True)
        ]
        """For each tree, how often each label is drawn, in proportion."""
        names = np.array([item.label for item in recordings])
        self._targets = {}
        for index, (root, column) in enumerate(zip(roots, labels.T, strict=True)):
            table = _smoothed_targets(len(root.labels))
            self._targets[tree_output(index)] = table, column
            for node in refining_nodes(root):
                self._targets[node.name] = table[:, [*map(root.labels.index, node.leaves)]], column
        if gated:
            self._targets[GATE] = _smoothed_targets(2), (names != SILENCE).astype(int)
        self._negatives = [np.flatnonzero(names == label) for label in RESERVED_LABELS]
        self._is_command = np.isin(roots[0].labels, RESERVED_LABELS, invert=True)
        self.set_hardness(np.zeros(len(recordings)))
        self.frames = frontend.frame_count(
            round((mode.focus_seconds or mode.window_seconds) * frontend.sample_rate)
        )
        is_running_speech = np.array([item.is_running_speech(mode) for item in recordings])
        self._augment = Augmenter(
            FeatureStore([*recordings, *chunks], frontend, mode),
            np.flatnonzero(names == SILENCE),
            np.pad(is_running_speech & mode.is_event, (0, len(chunks))),
            np.pad(is_speech & mode.is_event, (len(recordings), 0)),
            frontend,
            self.frames,
            settings.augmentation,
        )

    def __getitem__(self, step: int) -> Batch:
        random = np.random.default_rng([self._seed, step])
        clips = _draw(self._cumulative, self.size - self._chunk_count, random)
        targets = {name: table[labels[clips]] for name, (table, labels) in self._targets.items()}
        if teacher := self._teacher:
            chunks = _draw(self._chunk_ends, self._chunk_count, random)
            targets = {name: np.pad(part, ((0, len(chunks)), (0, 0))) for name, part in targets.items()}
            for index, soft_labels in enumerate(teacher.soft_labels):
                targets[distilled_output(index)] = np.pad(soft_labels[chunks], ((len(clips), 0), (0, 0)))
            clips = np.concatenate([clips, len(self._weights) + chunks])
            targets[HINTS] = teacher.hints[clips]
        return self._augment(clips, random)[..., None], targets

    def mine(self, log_probabilities: Callable[[Floats], Mapping[str, Floats]], step: int) -> None:
        """Hard-negative mining: score every negative, and from now on oversample the false accepts."""
        random, hardness = np.random.default_rng([self._seed, step, 1]), self.hardness / 2
        negatives = np.concatenate(self._negatives)
        for at in range(0, len(negatives), _MINING_BATCH):
            clips = negatives[at : at + _MINING_BATCH]
            outputs = log_probabilities(self._augment(clips, random)[..., None])
            as_command = np.exp(outputs[tree_output(0)]) @ self._is_command
            hardness[clips] = np.maximum(hardness[clips], as_command**2)
        self.set_hardness(hardness)

    def set_hardness(self, hardness: np.ndarray) -> None:
        """Each label keeps its share of a batch."""
        self.hardness, weights = hardness, self._weights.copy()
        for clips in filter(len, self._negatives):
            factors = 1 + _HARDEST * hardness[clips]
            weights[clips] *= factors / factors.mean()
        self._cumulative = np.cumsum(weights)


def _smoothed_targets(classes: int) -> Floats:
    """A row for each class, with label smoothing. The last row, of zeros, is for an absent value."""
    targets = np.eye(classes + 1, classes, dtype=np.float32) * (1 - _SMOOTHING)
    targets[:-1] += _SMOOTHING / classes
    return targets


def _draw(cumulative_weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return np.searchsorted(cumulative_weights, random.uniform(0, cumulative_weights[-1], count))


def label_numbers(recordings: Sequence[Recording], roots: Sequence[Node]) -> np.ndarray:
    """Shaped (clips, trees): the label's place among its tree's, or -1 if the tree lacks it."""
    numbers = [{label: number for number, label in enumerate(root.labels)} for root in roots]
    rows = [[known.get(item.clip.value(i), -1) for i, known in enumerate(numbers)] for item in recordings]
    return np.array(rows, int).reshape(-1, len(roots))


def _clip_weights(labels: np.ndarray) -> list[float]:
    counts = Counter(labels.tolist())
    weights = sampling_weights(counts)
    return [weights[label] / counts[label] if label >= 0 else 0.0 for label in labels.tolist()]
