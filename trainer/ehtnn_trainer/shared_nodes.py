"""Our own nodes: one trunk that all share, trained together on balanced and augmented batches."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate
from math import sqrt
from pathlib import Path

import keras
import numpy as np

from ehtnn.frontend import FrontEnd
from ehtnn.manifest import FromFrontEnd, Mode
from ehtnn.tree import Node
from ehtnn_exporter.trained import Trained
from ehtnn_trainer.balance import expected_mix, logit_adjustments
from ehtnn_trainer.batches import Batches, label_numbers
from ehtnn_trainer.dataset import Dataset, fingerprint
from ehtnn_trainer.decoding import Recording
from ehtnn_trainer.fitted import FRONTEND, Fitted
from ehtnn_trainer.fitting import fit
from ehtnn_trainer.framing import example_mode, one_window
from ehtnn_trainer.networks import Network, build_tree_network, default_network
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.transfer import carry_over

_LEARNING_RATE = 0.01
_UPDATE_RATE_SHARE = 0.4
_CURVE_CLIPS = 256

log = logging.getLogger("ehtnn.trainer")


def default_steps(clip_count: int) -> int:
    """More data earns more steps, but fewer passes over it."""
    return int(np.clip(round(110 * sqrt(clip_count), -2), 600, 30_000))


def fit_shared_nodes(
    dataset: Dataset,
    roots: Mapping[str, Node],
    recipe: Recipe,
    network: Network | None,
    checkpoints: Path,
    earlier: Trained | None,
) -> Fitted:
    began, examples, frontend, trees = time.process_time(), dataset.examples, FrontEnd(), [*roots.values()]
    mode = example_mode(examples.training, dataset.mode)
    steps = recipe.steps or default_steps(len(examples.training))
    learning_rate = recipe.learning_rate or _LEARNING_RATE
    batches = Batches(examples.training, trees, frontend, mode, recipe)
    source = FromFrontEnd(FRONTEND, batches.frames, batches.frames)
    built = build_tree_network(trees, network or default_network(recipe.width), source, frontend.bands)
    if earlier:
        carry_over(earlier, roots, built.networks)
        steps, learning_rate = max(1, round(recipe.update_share * steps)), _UPDATE_RATE_SHARE * learning_rate
    log.info("Training %s parameters.", f"{built.joint.count_params():,}")

    mixes = {column: expected_mix(counts, recipe.label_mix) for column, counts in dataset.counts.items()}
    adjustments = [
        [*logit_adjustments(dataset.counts[column], shown, mixes[column]).values()]
        for column, shown in zip(roots, batches.shown, strict=True)
    ]
    clips = [(item.digest, item.clip.values) for item in examples.training]
    shapes = [tuple(weight.shape) for weight in built.joint.weights]
    checkpoint = checkpoints / fingerprint(clips, trees, recipe, shapes, steps, version("ehtnn"))
    accuracy = _accuracy_meter(built.joint, examples.held_out, trees, frontend, mode, batches.frames)
    preparation = time.process_time() - began
    history = fit(built.joint, batches, adjustments, steps, learning_rate, checkpoint, accuracy)
    history.seconds += preparation
    facts = {"steps": steps, "own_network": network is not None}
    return Fitted(frontend, built.stages, built.networks, mixes, {"all nodes": history}, facts)


def _accuracy_meter(
    model: keras.Model,
    held_out: Sequence[Recording],
    roots: Sequence[Node],
    frontend: FrontEnd,
    mode: Mode,
    frames: int,
) -> Callable[[], float | None]:
    """For the learning curve: the share of values that are right, on one window of some held-out clips."""
    sample = [held_out[i] for i in np.random.default_rng(0).permutation(len(held_out))[:_CURVE_CLIPS]]
    truth, ends = label_numbers(sample, roots), [*accumulate(len(root.labels) for root in roots)]
    if not (truth >= 0).any():
        return lambda: None
    windows = np.stack(
        [frontend.fit(frontend(one_window(item.samples(), mode)), frames, frames) for item in sample]
    )

    def accuracy() -> float:
        by_tree = np.split(model.predict_on_batch(windows[..., None]), ends[:-1], axis=1)
        return float(
            (np.stack([part.argmax(axis=1) for part in by_tree], axis=1) == truth)[truth >= 0].mean()
        )

    return accuracy
