"""Our own nodes: one trunk that all share, trained together on balanced and augmented batches."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from itertools import accumulate
from math import sqrt

import keras
import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromFrontEnd, Mode
from ehtnn.frontend import FrontEnd
from ehtnn.tree import RESERVED_LABELS, UNKNOWN, Node
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.framing import example_mode, one_window
from ehtnn_trainer.fingerprint import fingerprint
from ehtnn_trainer.networks import GATE, SMALL_FRONTEND, TRUNK, build_tree_network, default_network
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import expected_mix, logit_adjustments
from ehtnn_trainer.training.dataloader.batches import Batches, label_numbers
from ehtnn_trainer.training.distribution import choose_devices
from ehtnn_trainer.training.fitted import FRONTEND, Fitted
from ehtnn_trainer.training.fitting import Plan, fit
from ehtnn_trainer.training.job import UPDATE_SHARE, Job
from ehtnn_trainer.training.losses import tree_loss
from ehtnn_trainer.training.transfer import carry_over, start_from_general
from ehtnn_trainer.trees.gate import below_gate

_LEARNING_RATE, _GENERAL_LEARNING_RATE = 0.01, 0.004
_GENTLEST_RATE = 0.0007
_MOST_STOPPED = 0.05
_ADDED_NEGATIVES_WEIGHT = 4
_UPDATE_RATE_SHARE = 0.4
_SAMPLE_CLIPS = 256

log = logging.getLogger("ehtnn.trainer")


def default_steps(clip_count: int, with_negatives: bool, piece_count: int = 0) -> int:
    """More data earns more steps, but fewer passes over it."""
    wanted = round(110 * sqrt(clip_count) + 20 * sqrt(piece_count), -2)
    return int(np.clip(wanted, 2_000 if with_negatives else 600, 30_000))


def _general_rate(training: Sequence[Recording]) -> float:
    """A few takes cannot make up for what a high rate wipes out of the general trunk."""
    takes = sum(item.label not in RESERVED_LABELS for item in training)
    return min(_GENTLEST_RATE * max(1, takes / 6) ** 0.3, _GENERAL_LEARNING_RATE)


def fit_shared_nodes(job: Job, settings: TrainingSettings) -> Fitted:
    dataset, roots, network, checkpoints = job.dataset, job.roots, job.network, job.checkpoints
    earlier = load_trained(job.earlier) if job.earlier else None
    began, examples, frontend = time.process_time(), dataset.examples, SMALL_FRONTEND
    trees, mode = [below_gate(root) for root in roots.values()], example_mode(examples.training, dataset.mode)
    gated = trees != list(roots.values())
    is_general = not settings.from_scratch and network is None and settings.width == 1
    lessons = None
    if settings.teacher:
        from ehtnn_trainer.encoders.teacher import prepare_lessons

        lessons = prepare_lessons(examples.training, dataset.unlabelled, trees, mode, settings)
        log.info("The teacher has labelled %d pieces of audio.", len(lessons.pieces))
    pieces = [item.digest for item in lessons.pieces] if lessons else []
    steps = settings.steps or default_steps(
        len(examples.training) - dataset.added, bool(dataset.added), len(pieces)
    )
    learning_rate = settings.learning_rate or (
        _general_rate(examples.training) if is_general else _LEARNING_RATE
    )
    batches = Batches(
        examples.training, trees, gated, frontend, mode, settings, lessons, choose_devices().count
    )
    source = FromFrontEnd(FRONTEND, batches.frames, batches.frames)
    layers = network or default_network(settings.width, gated=gated)
    built = build_tree_network(
        trees, layers, source, frontend.bands, gated, lessons.hints.shape[1] if lessons else 0
    )
    gate = built.networks.get(GATE)
    if is_general and not earlier:
        start_from_general(built.networks.get(TRUNK) or built.networks[trees[0].name], gate)
    if earlier:
        carry_over(earlier, roots, built.networks)
    if is_general and gate is not None:
        # It has heard far more background than this data has, so it learns only if it stops the labels.
        spoken = [item for item in examples.training if item.label not in RESERVED_LABELS]
        logits, _ = gate.predict_on_batch(_windows(_sample(spoken), frontend, mode, batches.frames))
        gate.trainable = bool(np.mean(logits[:, 1] < logits[:, 0]) > _MOST_STOPPED)
    if earlier:
        steps, learning_rate = (
            max(1, round((settings.update_share or UPDATE_SHARE) * steps)),
            _UPDATE_RATE_SHARE * learning_rate,
        )
    log.info("Training %s parameters.", f"{sum(stage.count_params() for stage in built.networks.values()):,}")

    mix = settings.label_mix
    if dataset.added and not isinstance(mix, str):
        mix = {UNKNOWN: _ADDED_NEGATIVES_WEIGHT, **mix}
    mixes = {column: expected_mix(counts, mix) for column, counts in dataset.counts.items()}
    adjustments = [
        [*logit_adjustments(dataset.counts[column], shown, mixes[column]).values()]
        for column, shown in zip(roots, batches.shown, strict=True)
    ]
    adjustments += [[0.0, 0.0]] if gated else []
    clips = [(item.digest, item.clip.values) for item in examples.training]
    shapes = [tuple(weight.shape) for weight in built.joint.weights]
    checkpoint = checkpoints / fingerprint(clips, pieces, trees, settings, shapes, steps, version("ehtnn"))
    windows = partial(_windows, frontend=frontend, mode=mode, frames=batches.frames)
    accuracy = _accuracy_meter(built.joint, examples.held_out, trees, windows)
    preparation = time.process_time() - began
    plan = Plan(
        tree_loss(adjustments, trees if lessons else []), steps, learning_rate, settings.mixed_precision
    )
    history = fit(built.joint, batches, plan, checkpoint, accuracy)
    history.seconds += preparation
    facts = {"steps": steps, "own_network": network is not None, "from_general_trunk": is_general}
    facts |= {"taught_pieces": len(pieces)} if lessons else {}
    return Fitted(frontend, built.stages, built.networks, mixes, {"all nodes": history}, facts)


def _accuracy_meter(
    model: keras.Model, held_out: Sequence[Recording], roots: Sequence[Node], windows: Callable[..., Floats]
) -> Callable[[], float | None]:
    """For the learning curve: the share of values that are right, on one window of some held-out clips."""
    sample = _sample(held_out)
    truth, ends = label_numbers(sample, roots), [*accumulate(len(root.labels) for root in roots)]
    if not (truth >= 0).any():
        return lambda: None
    inputs = windows(sample)

    def accuracy() -> float:
        by_tree = np.split(model.predict_on_batch(inputs), ends, axis=1)[:-1]
        return float((np.stack([part.argmax(axis=1) for part in by_tree], 1) == truth)[truth >= 0].mean())

    return accuracy


def _sample(recordings: Sequence[Recording]) -> list[Recording]:
    return [recordings[i] for i in np.random.default_rng(0).permutation(len(recordings))[:_SAMPLE_CLIPS]]


def _windows(recordings: Sequence[Recording], frontend: FrontEnd, mode: Mode, frames: int) -> Floats:
    spectrograms = (frontend(one_window(item.samples(), mode)) for item in recordings)
    return np.stack([frontend.fit(item, frames, frames) for item in spectrograms])[..., None]
