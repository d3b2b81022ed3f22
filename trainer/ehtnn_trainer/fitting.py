"""The optimisation itself, with checkpoints."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import Any

import keras
from threadpoolctl import threadpool_limits

from ehtnn_exporter.progress import progress
from ehtnn_trainer.batches import Batches
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.optimiser import ConvolutionMuon

_WEIGHT_DECAY = 0.1
_SMOOTHING = 0.05
_WARM_UP_SHARE = 0.08
_CHECKPOINT_SECONDS = 60

log = logging.getLogger("ehtnn.trainer")


def fit(
    model: keras.Model,
    batches: Batches,
    adjustments: Sequence[float],
    steps: int,
    learning_rate: float,
    checkpoint: Path,
) -> None:
    """Train to the end of a fixed schedule. No held-out clip picks the weights, so its score is fair."""

    def adjusted_loss(targets: Any, log_probabilities: Any) -> Any:
        logits = log_probabilities + keras.ops.array(adjustments, "float32")
        return keras.losses.categorical_crossentropy(targets, logits, True, _SMOOTHING)

    warm_up = round(_WARM_UP_SHARE * steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, warmup_target=learning_rate, warmup_steps=max(1, warm_up)
    )
    model.compile(ConvolutionMuon(schedule, weight_decay=_WEIGHT_DECAY), adjusted_loss)
    model.optimizer.build(model.trainable_variables)
    if checkpoint.exists():
        model.load_weights(checkpoint)
        log.info("Resuming from the last checkpoint.")
    first, saved_at = int(keras.ops.convert_to_numpy(model.optimizer.iterations)), time.monotonic()
    losses: deque[float] = deque(maxlen=100)
    # The next batch is made while this one trains. Its small products gain nothing from BLAS threads,
    # which would only take cores from the back end.
    with (
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(1) as ahead,
        progress(range(first, steps), "Training", initial=first, total=steps, unit="step") as bar,
    ):
        upcoming = ahead.submit(batches.__getitem__, first)
        for step in bar:
            batch, upcoming = upcoming.result(), ahead.submit(batches.__getitem__, step + 1)
            losses.append(float(model.train_on_batch(*batch)))
            if not isfinite(losses[-1]):
                raise RecipeError("Training diverged. Set a lower learning_rate in the recipe.")
            bar.set_postfix_str(f"loss {fmean(losses):.3f}", refresh=False)
            if step == steps - 1 or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                partial = checkpoint.with_name("partial.weights.h5")
                model.save_weights(partial)
                partial.replace(checkpoint)
                saved_at = time.monotonic()
