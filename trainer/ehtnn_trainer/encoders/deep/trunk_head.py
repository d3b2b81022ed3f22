"""A small network on the streaming trunk's rows for one window, trained on augmented clips."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.creating.augmentation import FRONTEND, Augmenter, Draw, levelled
from ehtnn.creating.pretrained import Pretrained
from ehtnn.spotting.trunk import STEP_FRAMES, STRIDE
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.windowing import one_window
from ehtnn_trainer.networks import Tensor

_DELAY_FRAMES = 20
_COPIES, _MOST_ROWS = 12, 1_600_000
_PLAIN_SHARE, _STRENGTH, _TEMPO = 0.25, 0.6, (0.8, 1.25)
_WIDTH, _BATCH, _EPOCHS = 96, 128, 6
_FEWEST_STEPS = 300
_SMOOTHING = 0.03


def window_frames(mode: Mode) -> int:
    """A window's frames, and those after which the trunk has given its last phone."""
    count = FRONTEND.frame_count(round((mode.focus_seconds or mode.window_seconds) * FRONTEND.sample_rate))
    return -(-(count + _DELAY_FRAMES) // STEP_FRAMES) * STEP_FRAMES


def example_rows(
    recordings: Sequence[Recording], weights: Sequence[float], mode: Mode, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows shaped (examples, rows, columns), and each example's recording, drawn by `weights`."""
    pretrained, size = Pretrained(), window_frames(mode)
    augmenter, draw = pretrained.augmenter(seed), Draw([seed], _STRENGTH)
    total = min(_COPIES * len(recordings), _MOST_ROWS * STRIDE // size)
    copies = np.diff(np.rint(total * np.cumsum([0, *weights]) / sum(weights))).astype(int)
    rows = np.empty((copies.sum(), size // STRIDE, pretrained.model.spotter.columns), np.float16)
    sources = np.repeat(np.arange(len(recordings)), copies)
    for at, index in enumerate(progress(sources.tolist(), "Running the trunk", unit="clip")):
        window = one_window(recordings[index].samples(), mode)
        if draw.random.random() < _PLAIN_SHARE or len(window) < FRONTEND.fft_size:
            frames = FRONTEND(window)
        else:
            frames = _augmented(levelled(window, trim=False), size - _DELAY_FRAMES, augmenter, draw)
        rows[at] = pretrained.trunk.rows(FRONTEND.fit(frames, size, size, is_causal=True))
    return rows, sources


def _augmented(frames: Floats, most: int, augmenter: Augmenter, draw: Draw) -> Floats:
    power = augmenter.voice(frames, max(1, round(len(frames) * draw.ratio(*_TEMPO))), draw)
    start = round(max(0, len(power) - most) * draw.between(0.25, 0.75))
    return augmenter.recorded(augmenter.in_scene(power[start : start + most], 0, 0, draw), draw)


def row_inputs(rows: Tensor, classes: int) -> Tensor:
    """The cube roots of the posteriors, which keep a faint rival in sight, and the trunk's features."""
    return ops.concatenate([ops.exp(rows[:, :, :classes] / 3) * 3, rows[:, :, classes + 1 :]], axis=-1)


def fit_head(rows: np.ndarray, labels: np.ndarray, classes: int, log_prior: Floats) -> keras.Model:
    """A network from rows to logits. `classes` is the trunk's. It learns for labels as in `log_prior`."""
    given = keras.Input(rows.shape[1:])
    x = layers.Conv1D(_WIDTH, 4, 2, "same", activation="relu")(
        layers.Dropout(0.1)(row_inputs(given, classes))
    )
    for _ in range(2):
        x = x + layers.Conv1D(_WIDTH, 3, padding="same", activation="relu")(x)
    pooled = ops.concatenate([layers.GlobalMaxPooling1D()(x), layers.GlobalAveragePooling1D()(x)], axis=-1)
    last = layers.Dense(len(log_prior))
    head = keras.Model(given, last(layers.Dropout(0.2)(pooled)))
    batches = -(-len(rows) // _BATCH)
    epochs = max(_EPOCHS, -(-_FEWEST_STEPS // batches))
    rate = keras.optimizers.schedules.CosineDecay(0.0, epochs * batches, warmup_target=0.003, warmup_steps=20)
    learner = keras.Model(given, head.output)  # So that the head is saved without an optimiser.
    learner.compile(
        keras.optimizers.AdamW(rate, weight_decay=0.1),
        keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=_SMOOTHING),
    )
    targets, random = np.eye(len(log_prior), dtype=np.float32)[labels], np.random.default_rng(0)
    for _ in progress(range(epochs), "Training the deep node", unit="epoch"):
        for batch in np.resize(random.permutation(len(rows)), (batches, _BATCH)):
            learner.train_on_batch(rows[batch].astype(np.float32), targets[batch])
    last.bias.assign_add(
        (log_prior - np.log(targets.sum(axis=0) + 1) + np.log(len(rows) / len(log_prior))).astype("f")
    )
    return head
