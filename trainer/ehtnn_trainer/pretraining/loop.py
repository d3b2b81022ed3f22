"""CTC training of the trunk, which resumes from its last checkpoint."""

import logging
import time
from collections.abc import Callable
from math import ceil, isfinite
from pathlib import Path
from statistics import fmean
from typing import Any

import keras
from keras import ops
from threadpoolctl import threadpool_limits

from ehtnn.creating.augmentation import FRAMES_A_SECOND
from ehtnn_trainer.cores import in_threads, usable_cores
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.pretraining.mixing import ROW_FRAMES, Mixer
from ehtnn_trainer.pretraining.network import STRIDE
from ehtnn_trainer.training.checkpoints import load_checkpoint, save_checkpoint
from ehtnn_trainer.training.device import usable_gpu
from ehtnn_trainer.training.distribution import choose_devices

_LEARNING_RATE, _WEIGHT_DECAY = 0.004, 0.05
_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7
_MILD_STEPS = 500  # CTC finds its first alignments far sooner in clean speech.
_CHECKPOINT_STEPS = 250

log = logging.getLogger("ehtnn.trainer")


class _Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """Flat, and then falling in a line to zero. So a run can be made longer without starting again."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def __call__(self, step: Any) -> Any:
        step = ops.cast(step, "float32")
        falling = (self._steps - step) / (_DECAY_SHARE * self._steps)
        return _LEARNING_RATE * ops.clip(ops.minimum((step + 1) / _WARM_UP_STEPS, falling), 0, 1)


def _ctc(phones: Any, logits: Any) -> Any:
    phones = ops.cast(phones, "int32")
    counts = ops.sum(ops.cast(phones > 0, "int32"), axis=1)
    frames = ROW_FRAMES // STRIDE
    return ops.ctc_loss(phones, logits, counts, ops.full_like(counts, frames)) / frames


def hours_of(steps: int, rows: int) -> float:
    return steps * rows * ROW_FRAMES / FRAMES_A_SECOND / 3600


def fit_trunk(
    model: keras.Model, mixer: Mixer, hours: float, rows: int, checkpoint: Path, validate: Callable[[], float]
) -> float:
    """Train on `hours` of augmented audio in all, `rows` to a step. Returns the hours that it has had."""
    steps, devices = ceil(hours / hours_of(1, rows)), choose_devices()
    with devices.scope():
        optimiser = keras.optimizers.Muon(
            _Schedule(steps), weight_decay=_WEIGHT_DECAY, ns_steps=4, momentum=0.9, exclude_layers=["head"]
        )
        model.compile(optimiser, _ctc)
        optimiser.build(model.trainable_variables)
        history, _ = load_checkpoint(checkpoint, model)
    first = int(ops.convert_to_numpy(optimiser.iterations))
    if not devices.all_agree(first):
        raise RecipeError(f"The workers' checkpoints differ. Copy one's {checkpoint} to all.")
    if first:
        log.info("Resuming after %.1f hours of audio.", hours_of(first, rows))
    step, losses, began = devices.step_of(model), [], time.perf_counter()
    threads = max(1, usable_cores() - 1) if usable_gpu() else 1
    batches = in_threads(
        lambda at: mixer.batch(at, rows, min(1, at / _MILD_STEPS)), range(first, steps), threads
    )
    with threadpool_limits(1, "blas"):
        for done, batch in enumerate(batches, first + 1):
            losses.append(step(*batch))
            if not isfinite(losses[-1]):
                raise RecipeError("Pretraining diverged. Check that the transcripts belong to their audio.")
            if done == steps or done % _CHECKPOINT_STEPS == 0:
                speed = 3600 * hours_of(len(losses), rows) / (time.perf_counter() - began)
                history.curve.append((done, fmean(losses), error := validate()))
                save_checkpoint(checkpoint, model, history)
                report = "%.1f of %g hours: loss %.3f, held-out phone error %.1f%%, %.0f s of audio a second."
                log.info(report, hours_of(done, rows), hours, fmean(losses), 100 * error, speed)
                losses, began = [], time.perf_counter()
    return hours_of(max(first, steps), rows)
