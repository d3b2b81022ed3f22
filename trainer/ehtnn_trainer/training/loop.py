"""The optimisation of a whole tree at once, with checkpoints."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from math import ceil, isfinite
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import keras
from keras import ops

from ehtnn_exporter.progress import progress
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.training.checkpoints import load_checkpoint, save_checkpoint
from ehtnn_trainer.training.dataloader.prefetching import BatchSource, prefetch
from ehtnn_trainer.training.distribution import choose_devices, training_copy
from ehtnn_trainer.training.fitted import History
from ehtnn_trainer.training.losses import Loss
from ehtnn_trainer.training.optimiser import ConvolutionMuon

_WARM_UP_SHARE = 0.08
_CHECKPOINT_STEPS, _FEWEST_CHECKPOINTS = 1_000, 10
_CURVE_POINTS = 20
_MINING_SHARES = (0.25, 0.45, 0.65, 0.8)

log = logging.getLogger("ehtnn.trainer")


class Plan(NamedTuple):
    losses: Mapping[str, Loss]
    """By the name of the model's output. They are summed."""
    steps: int
    learning_rate: float
    mixed_precision: bool


def fit(
    model: keras.Model,
    batches: BatchSource,
    plan: Plan,
    checkpoint: Path,
    held_out_accuracy: Callable[[], float | None],
) -> History:
    """Train to the end of a fixed schedule. No held-out clip picks the weights, so its score is fair."""
    steps, devices = plan.steps, choose_devices()
    learner = training_copy(model, devices, plan.mixed_precision)
    with devices.scope():
        first, history = _start(learner, batches, plan, checkpoint)
    if not devices.all_agree(first):
        raise RecipeError(
            f"The workers' checkpoints differ. Delete {checkpoint.parent} on each, or copy one's to all."
        )

    def settled() -> keras.Model:
        if learner is not model:
            model.set_weights(learner.get_weights())
        return model

    step, began = devices.step_of(learner), time.process_time() - history.seconds
    losses: deque[float] = deque(maxlen=100)
    mining_steps = {round(share * steps) for share in _MINING_SHARES}
    ready = prefetch(
        batches, range(first, steps), mining_steps, lambda at: batches.mine(settled().predict_on_batch, at)
    )
    waited = worked = 0.0
    with progress(ready, "Training", initial=first, total=steps, unit="step") as bar:
        for done, (batch, wait) in enumerate(bar, first + 1):
            started = time.perf_counter()
            losses.append(step(*batch))
            if done > first + 1:  # The first step compiles.
                waited, worked = waited + wait, worked + time.perf_counter() - started
            if not isfinite(losses[-1]):
                raise RecipeError("Training diverged. Set a lower learning_rate in the recipe.")
            bar.set_postfix_str(f"loss {fmean(losses):.3f}", refresh=False)
            if done == steps or done % ceil(steps / _CURVE_POINTS) == 0:
                settled()
                history.curve.append((done, fmean(losses), held_out_accuracy()))
            # By steps and not by the clock, since workers on other machines must save at the same one.
            if done == steps or done % min(_CHECKPOINT_STEPS, ceil(steps / _FEWEST_CHECKPOINTS)) == 0:
                history.seconds = time.process_time() - began
                save_checkpoint(checkpoint, learner, history, batches.hardness)
    if worked:
        rate, share = batches.size * (steps - first - 1) / (waited + worked), waited / (waited + worked)
        log.info(
            "It trained on %.0f clips a second, and waited for input %.0f%% of the time.", rate, 100 * share
        )
    settled()
    return history


def _start(learner: keras.Model, batches: BatchSource, plan: Plan, checkpoint: Path) -> tuple[int, History]:
    """The steps that are done already, and their history."""
    warm_up = round(_WARM_UP_SHARE * plan.steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, plan.steps - warm_up, warmup_target=plan.learning_rate, warmup_steps=max(1, warm_up)
    )
    learner.compile(ConvolutionMuon(schedule), dict(plan.losses))
    learner.optimizer.build(learner.trainable_variables)
    history, extras = load_checkpoint(checkpoint, learner)
    done = int(ops.convert_to_numpy(learner.optimizer.iterations))
    if extras:
        batches.set_hardness(*extras)
        log.info("Resuming from the last checkpoint, at step %d.", done)
    return done, history
