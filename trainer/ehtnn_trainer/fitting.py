"""The optimisation of a whole tree at once, with checkpoints."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from math import ceil, isfinite
from pathlib import Path
from statistics import fmean
from typing import Any

import keras
import numpy as np
from keras import ops
from threadpoolctl import threadpool_limits

from ehtnn_exporter.progress import progress
from ehtnn_trainer.batches import Batches
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.fitted import History, save_weights
from ehtnn_trainer.optimiser import ConvolutionMuon

_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE = 0.08
_CHECKPOINT_SECONDS = 60
_CURVE_POINTS = 20
_MINING_SHARES = (0.25, 0.45, 0.65, 0.8)

log = logging.getLogger("ehtnn.trainer")


def fit(
    model: keras.Model,
    batches: Batches,
    adjustments: Sequence[Sequence[float]],
    steps: int,
    learning_rate: float,
    checkpoint: Path,
    held_out_accuracy: Callable[[], float | None],
) -> History:
    """Train to the end of a fixed schedule. No held-out clip picks the weights, so its score is fair.

    `adjustments` has a row for each tree, with an entry for each of its labels.
    """
    warm_up = round(_WARM_UP_SHARE * steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, warmup_target=learning_rate, warmup_steps=max(1, warm_up)
    )
    model.compile(ConvolutionMuon(schedule, weight_decay=_WEIGHT_DECAY), _adjusted_loss(adjustments))
    model.optimizer.build(model.trainable_variables)
    weights_file, history_file = checkpoint.with_suffix(".weights.h5"), checkpoint.with_suffix(".json")
    if weights_file.exists():
        model.load_weights(weights_file)
        batches.set_hardness(np.load(checkpoint.with_suffix(".npy")))
        log.info("Resuming from the last checkpoint.")
    first, saved_at = int(ops.convert_to_numpy(model.optimizer.iterations)), time.monotonic()
    history = History.read(history_file)
    history.curve, began = (
        [row for row in history.curve if row[0] <= first],
        time.process_time() - history.seconds,
    )
    mining_steps = {round(share * steps) for share in _MINING_SHARES}
    losses: deque[float] = deque(maxlen=100)
    # The next batch is made while this one trains. Its small products gain nothing from BLAS threads,
    # which would only take cores from the back end.
    with (
        threadpool_limits(1, "blas"),
        ThreadPoolExecutor(1) as ahead,
        progress(range(first + 1, steps + 1), "Training", initial=first, total=steps, unit="step") as bar,
    ):
        upcoming = ahead.submit(batches.__getitem__, first)
        for done in bar:
            batch = upcoming.result()
            if done in mining_steps:
                batches.mine(model.predict_on_batch, done)
            upcoming = ahead.submit(batches.__getitem__, done)
            losses.append(float(model.train_on_batch(*batch)))
            if not isfinite(losses[-1]):
                raise RecipeError("Training diverged. Set a lower learning_rate in the recipe.")
            bar.set_postfix_str(f"loss {fmean(losses):.3f}", refresh=False)
            if done == steps or done % ceil(steps / _CURVE_POINTS) == 0:
                history.curve.append((done, fmean(losses), held_out_accuracy()))
            if done == steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                history.seconds = time.process_time() - began
                history.write(history_file)
                np.save(partial := checkpoint.with_suffix(".partial.npy"), batches.hardness)
                partial.replace(checkpoint.with_suffix(".npy"))
                save_weights(model, weights_file)
                saved_at = time.monotonic()
    return history


def _adjusted_loss(adjustments: Sequence[Sequence[float]]) -> Callable[[Any, Any], Any]:
    ends = list(accumulate(map(len, adjustments)))

    def loss(targets: Any, log_probabilities: Any) -> Any:
        adjusted = [
            ops.log_softmax(log_probabilities[:, end - len(row) : end] + ops.array(row, "float32"))
            for row, end in zip(adjustments, ends, strict=True)
        ]
        return -ops.sum(targets * ops.concatenate(adjusted, -1), -1)

    return loss
