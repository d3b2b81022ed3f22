"""Training batches. Each depends on the seed, its step and the last mining, so a run resumes exactly."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.frontend import FrontEnd
from ehtnn.tree import RESERVED_LABELS, SILENCE, Node
from ehtnn_trainer.augment.spectrogram import Augmenter
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import sampling_weights
from ehtnn_trainer.training.dataloader.frame_bank import FrameBank

_BATCH_SIZE, _TAUGHT_BATCH_SIZE = 48, 64
_PIECE_SHARES, _LEAST_SHARE_WITH_WORDS = (0.35, 0.7), 0.5
_SMOOTHING = 0.05
_MINING_BATCH = 256
# A negative that is taken for a command is shown this much more. Some are commands, so there is a limit.
_HARDEST = 12


class Lessons(NamedTuple):
    """From a teacher."""

    pieces: list[Recording]
    """Of unlabelled audio."""
    is_speech: np.ndarray
    """Whether each was cut out of running speech."""
    emphasis: np.ndarray
    """How often each piece is shown, in proportion."""
    answers: Floats
    """For each piece, the teacher's probabilities of every tree's labels."""
    hints: Floats
    """For each training clip and then each piece, a summary of the encoder's view of it; or zeros."""


class Batches:
    def __init__(
        self,
        recordings: Sequence[Recording],
        roots: Sequence[Node],
        gated: bool,
        frontend: FrontEnd,
        mode: Mode,
        settings: TrainingSettings,
        lessons: Lessons | None = None,
        devices: int = 1,
    ) -> None:
        size = settings.batch_size or (_TAUGHT_BATCH_SIZE if lessons else _BATCH_SIZE)
        self._seed, self.size, self._lessons = settings.seed, devices * ceil(size / devices), lessons
        pieces = lessons.pieces if lessons else []
        self._piece_ends = np.cumsum(lessons.emphasis if lessons else [])
        # The fewer clips have labels, the more of a batch is the teacher's.
        spoken = sum(item.label not in RESERVED_LABELS for item in recordings)
        share = np.clip(1 / (1 + 6 * sqrt(spoken / len(pieces))), *_PIECE_SHARES) if pieces else 0
        is_speech = lessons.is_speech if lessons else np.zeros(0, bool)
        share = share if is_speech.all() else max(share, _LEAST_SHARE_WITH_WORDS)
        self._piece_count = min(round(share * self.size), self.size - 1)
        self._labels = label_numbers(recordings, roots)
        self._weights = np.sum([_clip_weights(column) for column in self._labels.T], axis=0)
        self.shown = [
            {label: float(self._weights[column == number].sum()) for number, label in enumerate(root.labels)}
            for column, root in zip(self._labels.T, roots, strict=True)
        ]
        """For each tree, how often each label is drawn, in proportion."""
        names, sizes = np.array([item.label for item in recordings]), [len(root.labels) for root in roots]
        if gated:
            self._labels, sizes = np.column_stack([self._labels, names != SILENCE]), [*sizes, 2]
        # The last row, of zeros, is for an absent value.
        self._targets = [np.eye(size + 1, size, dtype=np.float32) * (1 - _SMOOTHING) for size in sizes]
        for targets in self._targets:
            targets[:-1] += _SMOOTHING / targets.shape[1]
        self._negatives = [np.flatnonzero(names == label) for label in RESERVED_LABELS]
        self._is_command = np.isin(roots[0].labels, RESERVED_LABELS, invert=True)
        self.set_hardness(np.zeros(len(recordings)))
        self.frames = frontend.frame_count(
            round((mode.focus_seconds or mode.window_seconds) * frontend.sample_rate)
        )
        runs_on = np.array([item.runs_on(mode) for item in recordings])
        self._augment = Augmenter(
            FrameBank([*recordings, *pieces], frontend, mode),
            np.flatnonzero(names == SILENCE),
            np.pad(runs_on & (mode.kind == "events"), (0, len(pieces))),
            np.pad(is_speech & (mode.kind == "events"), (len(recordings), 0)),
            frontend,
            self.frames,
            settings.augmentation,
        )

    def __getitem__(self, step: int) -> tuple[Floats, Floats]:
        """Windows; and side by side each tree's targets, the gate's, and any teacher's answers and hints."""
        random = np.random.default_rng([self._seed, step])
        clips = _draw(self._cumulative, self.size - self._piece_count, random)
        targets = [table[column] for table, column in zip(self._targets, self._labels[clips].T, strict=True)]
        if lessons := self._lessons:
            pieces = _draw(self._piece_ends, self._piece_count, random)
            targets = [np.pad(part, ((0, len(pieces)), (0, 0))) for part in targets]
            targets.append(np.pad(lessons.answers[pieces], ((len(clips), 0), (0, 0))))
            clips = np.concatenate([clips, len(self._labels) + pieces])
            targets.append(lessons.hints[clips])
        return self._augment(clips, random)[..., None], np.concatenate(targets, axis=1)

    def mine(self, log_probabilities: Callable[[Floats], Floats], step: int) -> None:
        """Hear every negative once, and from now on show more of those that pass for a command."""
        random, hardness = np.random.default_rng([self._seed, step, 1]), self.hardness / 2
        negatives = np.concatenate(self._negatives)
        for at in range(0, len(negatives), _MINING_BATCH):
            clips = negatives[at : at + _MINING_BATCH]
            outputs = log_probabilities(self._augment(clips, random)[..., None])
            as_command = np.exp(outputs[:, : len(self._is_command)]) @ self._is_command
            hardness[clips] = np.maximum(hardness[clips], as_command**2)
        self.set_hardness(hardness)

    def set_hardness(self, hardness: np.ndarray) -> None:
        """Each label keeps its share of a batch."""
        self.hardness, weights = hardness, self._weights.copy()
        for clips in filter(len, self._negatives):
            emphasis = 1 + _HARDEST * hardness[clips]
            weights[clips] *= emphasis / emphasis.mean()
        self._cumulative = np.cumsum(weights)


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
