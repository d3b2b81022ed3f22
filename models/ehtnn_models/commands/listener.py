"""The deep stage that labels a stream: a causal network on the trunk's rows, trained in simulated rooms.

The commands also occur in conversation. So it sees 2.5 s of context, and learns to report a command only
when the near talker says it alone.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from ehtnn.audio.samples import Floats
from ehtnn.creating.augmentation import FRONTEND, Augmenter, Draw
from ehtnn.spotting.trunk import STEP_FRAMES, STRIDE, Trunk
from ehtnn_exporter.progress import progress
from ehtnn_trainer.encoders.deep.trunk_head import row_inputs
from ehtnn_trainer.pretraining.network import Past
from ehtnn_trainer.pretraining.network import Trunk as TrunkNetwork
from ehtnn_trainer.pretraining.streaming_model import with_state

SCENE_FRAMES = 1_024
_STEPS = SCENE_FRAMES // STEP_FRAMES
_WIDTH, _DILATIONS = 72, (1, 2, 4, 8, 1)
_BATCH, _LEARNING_RATE = 16, 0.006
_WORD_RANGE, _MARGIN_FRAMES = 10 ** (-25 / 10), 6
# In frames after a command's end: when a report is welcome, when it is due, and when it is wrong.
_EARLY, _DUE, _LATE, _OVER = 16, 42, 66, 96
_EARLY_WEIGHT, _SPAN_WEIGHT, _SPAN_ROWS = 0.1, 0.3, 10
# A false accept in running speech is the costly error. Mistaking a word that is said alone is far less so.
_BACKGROUND_WEIGHT, _OTHER_WORD_WEIGHT = 12, 0.7
_MORE_TELEVISION = 0.2


class Speech(NamedTuple):
    """As `levelled` frames."""

    commands: Sequence[tuple[Floats, int]]
    """Each with its label's number."""
    other_words: Sequence[Floats]
    sentences: Sequence[Floats]


class _Said(NamedTuple):
    pause: float
    """The seconds before it."""
    power: Floats
    label: int | None = None
    """None for running speech."""


def word_frames(frames: Floats) -> Floats:
    """A clip's `levelled` frames, cut to its word and its margins, and levelled again."""
    level = np.exp(frames, dtype=np.float32).sum(axis=1)
    floor = min(max(_WORD_RANGE * level.max(), 4 * np.percentile(level, 10)), level.max())
    first, *_, last = np.flatnonzero(level >= floor).repeat(2)
    padded = np.pad(frames, ((_MARGIN_FRAMES, _MARGIN_FRAMES), (0, 0)), constant_values=-20)
    return padded[first : last + 2 * _MARGIN_FRAMES] - np.float16(np.log(level[first : last + 1].mean()))


class Scenes:
    """About ten seconds of one room: words said alone, or running speech."""

    def __init__(self, speech: Speech, noise: Sequence[Floats], labels: int, unknown: int) -> None:
        self._speech, self._augmenter = speech, Augmenter(speech.sentences, noise, seed=0)
        self._labels, self._unknown = labels, unknown

    def __getitem__(self, number: int) -> tuple[Floats, Floats]:
        """Log-mel frames; and for each step the labels that are right, a weight, and a span."""
        draw = Draw([number])
        power, at = np.zeros((SCENE_FRAMES, FRONTEND.bands), np.float32), 0
        targets = np.zeros((_STEPS, self._labels + 3), np.float32)
        targets[:, [self._unknown, -3]] = 1, _BACKGROUND_WEIGHT
        for said in self._script(draw):
            start = at + round(100 * said.pause * (1 if at else draw.between(0, 1.5)))
            at = start + len(said.power)
            if start >= SCENE_FRAMES:
                break
            power[start:at] = said.power[: SCENE_FRAMES - start] * draw.decibels(-3, 3)
            if said.label is not None:
                self._mark(targets, said.label, start + _MARGIN_FRAMES, at - _MARGIN_FRAMES)
        if draw.chance(_MORE_TELEVISION):
            power += self._augmenter.talker(SCENE_FRAMES, draw) * draw.decibels(-15, -8)
        return self._augmenter.recorded(
            self._augmenter.in_scene(power, 0, draw.index(900), draw), draw
        ), targets

    def _script(self, draw: Draw) -> Iterator[_Said]:
        return self._words(draw) if draw.chance(0.5) else self._talk(draw)

    def _words(self, draw: Draw) -> Iterator[_Said]:
        least = 0.3
        while True:
            pause, kind = draw.ratio(least, 2.6) + 0.15, draw.between(0, 1)
            if kind < 0.72:
                frames, label = _any(self._speech.commands, draw)
                yield _Said(pause, self._voice(frames, draw), label)
            elif kind < 0.95:
                yield _Said(pause, self._voice(_any(self._speech.other_words, draw), draw), self._unknown)
            else:
                yield _Said(pause + 0.4, self._sentence(draw)[-200:])
            least = 0.3 if kind < 0.95 else 1.0

    def _talk(self, draw: Draw) -> Iterator[_Said]:
        """Some sentences start or end with a recorded command, so that its voice is no clue."""
        while True:
            pause, kind, sentence = draw.ratio(0.1, 1.5), draw.between(0, 1), self._sentence(draw)
            command = self._voice(_any(self._speech.commands, draw)[0], draw)[_MARGIN_FRAMES:]
            if kind < 0.1:
                sentence = np.concatenate([command[:-_MARGIN_FRAMES], sentence[12:]])
            elif kind < 0.25:
                sentence = np.concatenate([sentence[:-20], command])
            yield _Said(pause, sentence)

    def _sentence(self, draw: Draw) -> Floats:
        """A long one loses its middle, since false accepts come at the ends."""
        frames = _any(self._speech.sentences, draw)
        return self._voice(np.concatenate([frames[:300], frames[300:][-300:]]), draw)

    def _voice(self, frames: Floats, draw: Draw) -> Floats:
        return self._augmenter.voice(frames, round(len(frames) * draw.ratio(0.85, 1.2)), draw)

    def _mark(self, targets: Floats, label: int, start: int, end: int) -> None:
        after = STEP_FRAMES * np.arange(1, _STEPS + 1) - end
        allowed, wanted = (after > start - end) & (after <= _OVER), (after >= _EARLY) & (after <= _LATE)
        if label == self._unknown:
            targets[allowed & (targets[:, -3] == _BACKGROUND_WEIGHT), -3] = _OTHER_WORD_WEIGHT
            return
        targets[allowed, -3] = 1
        targets[allowed, label], targets[wanted, self._unknown] = 1, 0
        targets[wanted & (after < _DUE), -3] = _EARLY_WEIGHT
        spans = (after[:, None] - STEP_FRAMES + [end - start, 0]) / STRIDE
        timed = allowed & (after > 0)
        targets[timed, -2:] = spans[timed]


class AbruptScenes(Scenes):
    """Words that open the audio, that a noise gate has trimmed, or that follow a far louder noise."""

    def _script(self, draw: Draw) -> Iterator[_Said]:
        for number, said in enumerate(self._words(draw)):
            if number and draw.chance(0.25):
                noise = self._augmenter.background(round(draw.ratio(20, 200)), draw)
                yield _Said(draw.between(0.6, 1), noise * draw.decibels(0, 35))
            power, level = said.power, said.power.sum(axis=1)
            if draw.chance(0.5):
                first, *_, last = np.flatnonzero(level >= level.max() * draw.decibels(-30, -14)).repeat(2)
                power = np.pad(
                    power[first : last + 1], ((_MARGIN_FRAMES * bool(number), _MARGIN_FRAMES), (0, 0))
                )
            yield _Said(said.pause * bool(number), power, said.label)


def _any(items: Sequence[Any], draw: Draw) -> Any:
    return items[draw.index(len(items))]


class Listener:
    """One set of layers, wired over whole scenes for training, or over a state for streaming."""

    def __init__(self, classes: int, labels: int) -> None:
        self._classes, self._labels = classes, labels
        self._entry = layers.Dense(_WIDTH, "relu")
        small = keras.initializers.VarianceScaling(0.5)
        self._blocks = [layers.Dense(_WIDTH, "relu", kernel_initializer=small) for _ in _DILATIONS]
        self._head = layers.Dense(labels + 2, kernel_initializer="zeros", name="head")

    def __call__(self, rows: Any, past: Past) -> Any:
        """For each pair of rows: logits, and a span in units of `_SPAN_ROWS`."""
        x = ops.concatenate([row_inputs(rows, self._classes), *self._levels(rows, past)], axis=-1)
        x = self._entry(layers.Reshape((-1, 2 * x.shape[-1]))(x))
        for block, step in zip(self._blocks, _DILATIONS, strict=True):
            # A dilated convolution. On a CPU its gradient is quicker as one product of shifted rows.
            longer = past(x, 2 * step)
            x = x + block(ops.concatenate([longer[:, : -2 * step], longer[:, step:-step], x], axis=-1))
        return self._head(x)

    def _levels(self, rows: Any, past: Past) -> list[Any]:
        """Only relative to recent peaks, so that gain changes nothing. A past of zeros is silence."""
        level = ops.relu(rows[:, :, self._classes : self._classes + 1] + 14)
        longer = past(level, 47)
        peak, recent = layers.MaxPooling1D(48, 1)(longer), layers.MaxPooling1D(8, 1)(longer[:, 40:])
        changes = level - peak, recent - peak, level - recent, level - longer[:, 46:-1]
        return [2 * ops.tanh(x * scale) for x in changes for scale in (0.5, 0.15)]

    def streaming(self, columns: int) -> keras.Model:
        """As the `rows` proposer reads it. Both rows of a pair get the pair's outputs."""

        def outputs(rows: Any, past: Past) -> list[Any]:
            pairs = self(rows, past)
            each = layers.Reshape((-1, self._labels + 2))(ops.concatenate([pairs, pairs], axis=-1))
            return [each[:, :, : self._labels], each[:, :, self._labels :] * _SPAN_ROWS]

        return with_state(outputs, (None, columns))


def scene_rows(
    trunk: Trunk, scenes: Sequence[tuple[Floats, Floats]], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The trunk's rows for `count` scenes, and their targets."""
    each = (scenes[number] for number in progress(range(count), "Simulating rooms", unit="scene"))
    rows, targets = zip(
        *((trunk.rows(frames).astype(np.float16), wanted) for frames, wanted in each), strict=True
    )
    return np.stack(rows), np.stack(targets)


def fit_listener(rows: np.ndarray, targets: np.ndarray, classes: int, epochs: int) -> keras.Model:
    """From `scene_rows`, to the streaming network. `classes` is the trunk's."""
    listener, given = Listener(classes, targets.shape[-1] - 3), keras.Input(rows.shape[1:])
    learner, batches = keras.Model(given, listener(given, TrunkNetwork.zero_past)), len(rows) // _BATCH
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, epochs * batches, warmup_target=_LEARNING_RATE, warmup_steps=40
    )
    learner.compile(
        keras.optimizers.Muon(
            rate, weight_decay=0.1, ns_steps=4, momentum=0.9, exclude_layers=["head"], global_clipnorm=1.0
        ),
        _loss,
    )
    random = np.random.default_rng(0)
    for _ in progress(range(epochs), "Training the listener", unit="epoch"):
        for batch in np.resize(random.permutation(len(rows)), (batches, _BATCH)):
            learner.train_on_batch(rows[batch].astype(np.float32), targets[batch])
    return listener.streaming(rows.shape[-1])


def _loss(targets: Any, outputs: Any) -> Any:
    """Where several labels are right, their probabilities are summed."""
    right, weights, spans = targets[..., :-3], targets[..., -3], targets[..., -2:]
    chance = ops.sum(ops.softmax(outputs[..., :-2]) * right, axis=-1)
    error = ops.mean(ops.square(outputs[..., -2:] - spans / _SPAN_ROWS), axis=-1)
    return _SPAN_WEIGHT * error * ops.sign(ops.abs(spans[..., 0])) - weights * ops.log(chance + 1e-7)
