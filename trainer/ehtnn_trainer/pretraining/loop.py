"""CTC training of the trunk, which resumes from its last checkpoint."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, isfinite
from pathlib import Path
from statistics import fmean
from typing import Any

import keras
from keras import ops
from threadpoolctl import threadpool_limits

from ehtnn.creating.augmentation import FRAMES_A_SECOND
from ehtnn_trainer.cores import usable_cores
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.pretraining.ctc import ctc_loss
from ehtnn_trainer.pretraining.data.batches import batches_ahead
from ehtnn_trainer.pretraining.data.mixing import ROW_FRAMES, Mixer
from ehtnn_trainer.training.checkpoints import load_checkpoint, save_checkpoint
from ehtnn_trainer.training.device import usable_gpu
from ehtnn_trainer.training.distribution import choose_devices, training_copy

_WEIGHT_DECAY = 0.05
_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7
_MILD_STEPS = 500  # CTC finds its first alignments far sooner in clean speech.
_CHECKPOINT_STEPS = 250

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """Flat, and then falling in a line to zero. So a run can be made longer without starting again."""

    hours: float
    """Of augmented audio, in all."""
    rows: int
    """In a step, over all devices."""
    learning_rate: float
    is_warm: bool = False
    """Whether the network has been trained before."""

    @property
    def steps(self) -> int:
        return ceil(self.hours / self.hours_of(1))

    def hours_of(self, steps: int) -> float:
        return steps * self.rows * ROW_FRAMES / FRAMES_A_SECOND / 3600

    def strength(self, step: int) -> float:
        """Of the augmentation."""
        return 1 if self.is_warm else min(1, step / _MILD_STEPS)

    def __call__(self, step: Any) -> Any:
        step = ops.cast(step, "float32")
        falling = (self.steps - step) / (_DECAY_SHARE * self.steps)
        return self.learning_rate * ops.clip(ops.minimum((step + 1) / _WARM_UP_STEPS, falling), 0, 1)


def fit_trunk(
    model: keras.Model, mixer: Mixer, schedule: Schedule, checkpoint: Path, validate: Callable[[], float]
) -> None:
    """`validate` gives the model's phone error rate, at each checkpoint. Raises `RecipeError`."""
    steps, rows, devices = schedule.steps, schedule.rows, choose_devices()
    if rows % devices.count:
        raise RecipeError(f"{devices.count} devices cannot share {rows} rows equally. Change --rows.")
    trained = training_copy(model, devices, mixed_precision=False)
    with devices.scope():
        optimiser = keras.optimizers.Muon(
            schedule, weight_decay=_WEIGHT_DECAY, ns_steps=4, momentum=0.9, exclude_layers=["head"]
        )
        trained.compile(optimiser, ctc_loss)
        optimiser.build(trained.trainable_variables)
        history, _ = load_checkpoint(checkpoint, trained)
    model.set_weights(trained.get_weights())
    first = int(ops.convert_to_numpy(optimiser.iterations))
    if not devices.all_agree(first):
        raise RecipeError(f"The workers' checkpoints differ. Copy one's {checkpoint} to all.")
    if first > steps:
        done = schedule.hours_of(first)
        raise RecipeError(f"The checkpoint has had {done:.3f} hours already. Give more --hours than that.")
    if first:
        log.info("Resuming after %.1f hours of audio.", schedule.hours_of(first))
    workers = max(1, usable_cores() - 1) if usable_gpu() else 1
    batches = batches_ahead(
        lambda at: mixer.batch(at, rows, schedule.strength(at)), range(first, steps), workers
    )
    step, losses, waited = devices.step_of(trained), [], 0.0
    began = asked = time.perf_counter()
    with threadpool_limits(1, "blas"):
        for done, batch in enumerate(batches, first + 1):
            waited += time.perf_counter() - asked
            losses.append(step(*batch))
            if not isfinite(losses[-1]):
                raise RecipeError("Pretraining diverged. Check that the transcripts belong to their audio.")
            if done == steps or done % _CHECKPOINT_STEPS == 0:
                seconds = time.perf_counter() - began
                model.set_weights(trained.get_weights())
                history.curve.append((done, loss := fmean(losses), error := validate()))
                save_checkpoint(checkpoint, trained, history)
                speed = 3600 * schedule.hours_of(len(losses)) / seconds
                log.info(
                    "%s",
                    f"{schedule.hours_of(done):.1f} of {schedule.hours:g} hours: loss {loss:.3f}, "
                    f"held-out phone error {error:.1%}, {speed:,.0f} s of audio a second, "
                    f"{waited / seconds:.0%} of the time waiting for input.",
                )
                losses, waited, began = [], 0.0, time.perf_counter()
            asked = time.perf_counter()
