"""The small CNN: one trunk that all nodes share, trained together on balanced and augmented batches."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from math import sqrt
from typing import Any

import keras
import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromFrontEnd, Mode
from ehtnn.frontend import FrontEnd
from ehtnn.tree import RESERVED_LABELS, UNKNOWN, Node
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.windowing import example_mode, one_window
from ehtnn_trainer.networks import (
    GATE,
    SMALL_FRONTEND,
    TRUNK,
    build_tree_network,
    default_network,
    refining_nodes,
    tree_output,
)
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import expected_mix, logit_adjustments
from ehtnn_trainer.training.checkpoints import network_fingerprint
from ehtnn_trainer.training.dataloader.batches import Batches, DistillationTargets, label_numbers
from ehtnn_trainer.training.distribution import choose_devices
from ehtnn_trainer.training.fitted import FRONTEND, Fitted
from ehtnn_trainer.training.job import UPDATE_SHARE, Job, fingerprint
from ehtnn_trainer.training.loop import Plan, fit
from ehtnn_trainer.training.losses import tree_losses
from ehtnn_trainer.training.warm_start import load_pretrained, warm_start
from ehtnn_trainer.trees.arrange import below_gate

_LEARNING_RATE, _PRETRAINED_LEARNING_RATE = 0.01, 0.004
_GENTLEST_RATE = 0.0007
_MOST_STOPPED = 0.05
_ADDED_NEGATIVES_WEIGHT = 4
UPDATE_RATE_SHARE = 0.4
_FEWEST_UPDATE_STEPS = 2_000
_SAMPLE_CLIPS = 256

log = logging.getLogger("ehtnn.trainer")


def default_steps(clip_count: int, with_negatives: bool, chunk_count: int = 0) -> int:
    """More data earns more steps, but fewer passes over it. Chunks are those that a teacher labelled."""
    wanted = round(110 * sqrt(clip_count) + 20 * sqrt(chunk_count), -2)
    return int(np.clip(wanted, 2_000 if with_negatives else 600, 30_000))


def warm_start_steps(steps: int, share: float | None) -> int | None:
    """The length of an update whose full schedule has `steps`, or None if it should train anew.

    Rearranged nodes and a new label need a number of steps that does not shrink with the data. With
    fewer, old labels lose recall. So a short schedule is simply run again.
    """
    if share:
        return max(1, round(share * steps))
    return max(_FEWEST_UPDATE_STEPS, round(UPDATE_SHARE * steps)) if steps > _FEWEST_UPDATE_STEPS else None


def fit_shared_nodes(
    job: Job, settings: TrainingSettings, teacher: DistillationTargets | None = None
) -> Fitted:
    """Train every node of the job's trees at once. It resumes from a checkpoint of the very same job."""
    began, dataset, training = time.process_time(), job.dataset, job.dataset.examples.training
    trees, mode = [below_gate(root) for root in job.roots.values()], example_mode(training, dataset.mode)
    gated = trees != list(job.roots.values())
    chunks = [item.digest for item in teacher.chunks] if teacher else []
    frontend = replace(SMALL_FRONTEND, fft_size=settings.fft_size)
    batches = Batches(training, trees, gated, frontend, mode, settings, teacher, choose_devices().count)
    windows = partial(_windows, mode=mode, frames=batches.frames, frontend=frontend)
    built = build_tree_network(
        trees,
        job.network or default_network(settings.width, gated=gated),
        FromFrontEnd(FRONTEND, batches.frames, batches.frames),
        frontend.bands,
        gated,
        teacher.hints.shape[1] if teacher else 0,
    )
    log.info("Training %s parameters.", f"{sum(stage.count_params() for stage in built.networks.values()):,}")

    pretrained = not settings.from_scratch and job.network is None and settings.width == 1
    steps = settings.steps or default_steps(len(training) - dataset.added, bool(dataset.added), len(chunks))
    rate = settings.learning_rate or (_fine_tuning_rate(training) if pretrained else _LEARNING_RATE)
    facts: dict[str, Any] = {"own_network": job.network is not None, "from_general_trunk": pretrained}
    if job.earlier and (fewer := warm_start_steps(steps, settings.update_share)):
        warm_start(load_trained(job.earlier), job.roots, built.networks)
        steps, rate, facts["warm_started"] = fewer, UPDATE_RATE_SHARE * rate, True
    elif pretrained:
        load_pretrained(built.networks.get(TRUNK) or built.networks[trees[0].name], built.networks.get(GATE))
    if pretrained and gated:
        _freeze_unless_it_stops_labels(built.networks[GATE], training, windows)

    mixes = _label_mixes(dataset, settings.label_mix)
    adjustments = {GATE: [0.0, 0.0]} if gated else {}
    for index, (column, shown) in enumerate(zip(job.roots, batches.shown, strict=True)):
        by_label = logit_adjustments(dataset.counts[column], shown, mixes[column])
        adjustments[tree_output(index)] = [*by_label.values()]
        for node in refining_nodes(trees[index]):
            adjustments[node.name] = [by_label[label] for label in node.leaves]
    plan = Plan(tree_losses(adjustments, trees if teacher else ()), steps, rate, settings.mixed_precision)
    clips = [(item.digest, item.clip.values) for item in training]
    network = network_fingerprint(built.joint)
    key = fingerprint(clips, chunks, trees, mode, settings, network, steps, version("ehtnn"))
    accuracy = accuracy_meter(built.joint, dataset.examples.held_out, trees, mode, batches.frames, frontend)
    preparation = time.process_time() - began
    history = fit(built.joint, batches, plan, job.checkpoints / key, accuracy)
    history.seconds += preparation
    facts |= {"steps": steps} | ({"distilled_chunks": len(chunks)} if teacher else {})
    networks, is_joint = built.trained_networks(), not any(map(refining_nodes, trees))
    return Fitted(frontend, built.stages, networks, mixes, {"all nodes": history}, facts, is_joint=is_joint)


def _fine_tuning_rate(training: Sequence[Recording]) -> float:
    """A few recordings cannot make up for what a high rate wipes out of the pretrained trunk."""
    count = sum(item.label not in RESERVED_LABELS for item in training)
    return min(_GENTLEST_RATE * max(1, count / 6) ** 0.3, _PRETRAINED_LEARNING_RATE)


def _freeze_unless_it_stops_labels(
    gate: keras.Model, training: Sequence[Recording], windows: Callable[..., Floats]
) -> None:
    """It was pretrained on far more background than this data has."""
    logits, _ = gate.predict_on_batch(
        windows(_sample([x for x in training if x.label not in RESERVED_LABELS]))
    )
    gate.trainable = bool(np.mean(logits[:, 1] < logits[:, 0]) > _MOST_STOPPED)


def _label_mixes(dataset: Dataset, given: Mapping[str, float] | str) -> dict[str, dict[str, float]]:
    if dataset.added and not isinstance(given, str):
        given = {UNKNOWN: _ADDED_NEGATIVES_WEIGHT, **given}
    return {column: expected_mix(counts, given) for column, counts in dataset.counts.items()}


def accuracy_meter(
    model: keras.Model,
    held_out: Sequence[Recording],
    roots: Sequence[Node],
    mode: Mode,
    frames: int,
    frontend: FrontEnd = SMALL_FRONTEND,
) -> Callable[[], float | None]:
    """For the learning curve: the share of values that are right, on one window of some held-out clips."""
    sample = _sample(held_out)
    truth = label_numbers(sample, roots)
    if not (truth >= 0).any():
        return lambda: None
    inputs = _windows(sample, mode, frames, frontend)

    def accuracy() -> float:
        outputs = model.predict_on_batch(inputs)
        predicted = np.stack([outputs[tree_output(index)].argmax(axis=1) for index in range(len(roots))], 1)
        return float((predicted == truth)[truth >= 0].mean())

    return accuracy


def _sample(recordings: Sequence[Recording]) -> list[Recording]:
    return [recordings[i] for i in np.random.default_rng(0).permutation(len(recordings))[:_SAMPLE_CLIPS]]


def _windows(recordings: Sequence[Recording], mode: Mode, frames: int, frontend: FrontEnd) -> Floats:
    spectrograms = (frontend(one_window(item.samples(), mode)) for item in recordings)
    return np.stack([frontend.fit(item, frames, frames) for item in spectrograms])[..., None]
