"""The thesis's nodes: a whole CNN each, trained alone on the clips below it, by the thesis's schedule."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from math import ceil
from pathlib import Path

import keras
import numpy as np
from filelock import FileLock
from keras import layers

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromFrontEnd, Stage
from ehtnn_exporter.progress import progress
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.data.windowing import example_mode
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.families.thesis.images import RANGE_NATS, SIDE, images_of, square_frontend
from ehtnn_trainer.networks import LOGITS, normalise_level
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import corpus_mix, expected_mix
from ehtnn_trainer.training.checkpoints import load_checkpoint, network_fingerprint, save_checkpoint
from ehtnn_trainer.training.fitted import FRONTEND, Fitted, History
from ehtnn_trainer.training.job import UPDATE_SHARE, Job, fingerprint
from ehtnn_trainer.training.warm_start import warm_start_node

_FILTERS = (16, 32, 32, 64, 64)
_BATCH_SIZE, _LEARNING_RATE = 32, 0.001
_DROPOUT, _TOP_DROPOUT = 0.5, 0.2
_TOP_NODES, _TOP_STEPS = 2, 100
_STOP_PATIENCE, _RATE_PATIENCE, _RATE_FACTOR = 15, 5, 0.5
_NODE_IDENTITIES = "node_identities"

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class _Task:
    """One node's problem."""

    images: Floats
    branches: np.ndarray
    """The right child for each image."""
    training: np.ndarray
    validation: np.ndarray
    is_top: bool
    epochs: int


def thesis_network(children: int, dropout: float, name: str) -> keras.Model:
    """From a (batch, SIDE, SIDE, 1) spectrogram to a logit for each child."""
    spectrogram = keras.Input((SIDE, SIDE, 1))
    x = layers.Rescaling(1 / RANGE_NATS)(normalise_level(spectrogram, RANGE_NATS))
    for filters in _FILTERS:
        # Pooling before the ReLU gives the same values for a quarter of its work.
        x = layers.ReLU()(layers.MaxPooling2D()(layers.Conv2D(filters, 3, padding="same")(x)))
    x = layers.Dense(128, activation="relu")(layers.Flatten()(layers.Dropout(dropout)(x)))
    return keras.Model(spectrogram, layers.Dense(children)(x), name=name)


def fit_thesis_nodes(job: Job, settings: TrainingSettings) -> Fitted:
    """A node is known by its clips, branches and settings, so trees that have it in common train it once."""
    dataset, roots, checkpoints = job.dataset, job.roots, job.checkpoints
    earlier = load_trained(job.earlier) if job.earlier else None
    examples, mode = dataset.examples, example_mode(dataset.examples.training, dataset.mode)
    recordings, frontend = examples.training + examples.held_out, square_frontend(mode)
    images = images_of(recordings, frontend, mode)
    kept = earlier.manifest.provenance.get(_NODE_IDENTITIES, {}) if earlier else {}
    networks, histories, identities = {}, {}, {}
    for index, (column, root) in enumerate(roots.items()):
        loads = {name: sum(sizes) for name, sizes in root.branch_weights(dataset.counts[column]).items()}
        top = sorted(loads, key=lambda name: -loads[name])[:_TOP_NODES] if len(loads) > 1 else []
        for node in root.walk():
            branches = np.array([node.branches.get(item.clip.value(index), -1) for item in recordings])
            own = np.flatnonzero(branches >= 0)
            training, validation = own[own < len(examples.training)], own[own >= len(examples.training)]
            schedule = (mode, settings.seed, settings.epochs, settings.batch_size, settings.learning_rate)
            clips = sorted((recordings[i].digest, int(branches[i])) for i in training)
            identity = fingerprint(clips, node.name in top, schedule, version("ehtnn"))
            keras.utils.set_random_seed(int(identity[:7], 16))
            dropout = _TOP_DROPOUT if node.name in top else _DROPOUT
            network = networks[node.name] = thesis_network(len(node.children), dropout, node.name)
            identities[identity], epochs = node.name, settings.epochs
            if earlier and identity in kept:
                log.info("Node %s is kept as it was.", node.name)
                network.set_weights(earlier.networks[kept[identity]].get_weights())
                continue
            if earlier:
                warm_start_node(earlier, column, node, network)
                epochs = ceil((settings.update_share or UPDATE_SHARE) * epochs)
            # A node with no held-out clip is validated on its training clips.
            validating = validation if len(validation) else training
            task = _Task(images, branches, training, validating, node.name in top, epochs)
            finished = checkpoints / fingerprint(
                identity,
                epochs,
                network_fingerprint(network),
                sorted(recordings[i].digest for i in validating),
            )
            histories[node.name] = _fit_node(network, task, settings, finished)
    stages = {name: Stage(FromFrontEnd(FRONTEND, SIDE, SIDE), (LOGITS,)) for name in networks}
    mixes = {column: corpus_mix(counts) for column, counts in dataset.counts.items()}
    wanted = {column: expected_mix(counts, settings.label_mix) for column, counts in dataset.counts.items()}
    facts = {_NODE_IDENTITIES: identities}
    return Fitted(
        frontend, stages, networks, mixes, histories, facts, None, wanted if settings.label_mix else {}
    )


def _fit_node(network: keras.Model, task: _Task, settings: TrainingSettings, checkpoint: Path) -> History:
    """Every decision follows from the curve so far, so training resumes at any epoch."""
    with FileLock(f"{checkpoint}.lock"):  # Another system of a comparison may be training this very node.
        # A copy takes the optimiser, so that the stored network is free of it.
        model = keras.Model(network.inputs[0], network.outputs[0])
        model.compile(keras.optimizers.Adam(), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        model.optimizer.build(model.trainable_variables)
        history, best = load_checkpoint(checkpoint, model)
        epochs = range(len(history.curve) + 1, task.epochs + 1)
        for epoch in progress(epochs, f"Node {network.name}", unit="epoch"):
            if epoch - 1 - _best_epoch(history) >= _STOP_PATIENCE:
                break
            began = time.process_time()
            model.optimizer.learning_rate = (settings.learning_rate or _LEARNING_RATE) * _rate_factor(history)
            loss = _run_epoch(model, task, settings, epoch)
            history.curve.append((epoch, loss, _accuracy(model, task)))
            history.seconds += time.process_time() - began
            best = model.get_weights() if _best_epoch(history) == epoch else best
            save_checkpoint(checkpoint, model, history, *best)
        model.set_weights(best)
    return history


def _run_epoch(model: keras.Model, task: _Task, settings: TrainingSettings, epoch: int) -> float:
    size = settings.batch_size or _BATCH_SIZE
    order = np.random.default_rng([settings.seed, epoch]).permutation(task.training)
    batches = _in_batches(order, size)[: _TOP_STEPS if task.is_top else None]
    losses = [model.train_on_batch(task.images[batch], task.branches[batch]) for batch in batches]
    if not np.isfinite(losses).all():
        raise RecipeError("Training diverged. Set a lower learning_rate in the recipe.")
    return float(np.mean(losses))


def _accuracy(model: keras.Model, task: _Task) -> float:
    logits = [
        model.predict_on_batch(task.images[batch]) for batch in _in_batches(task.validation, _BATCH_SIZE)
    ]
    return float((np.concatenate(logits).argmax(axis=1) == task.branches[task.validation]).mean())


def _in_batches(indices: np.ndarray, size: int) -> Sequence[np.ndarray]:
    return np.split(indices, range(size, len(indices), size))


def _best_epoch(history: History) -> int:
    """The first with the highest held-out accuracy; 0 before any."""
    return max(history.curve, key=lambda row: row[2] or 0)[0] if history.curve else 0


def _rate_factor(history: History) -> float:
    """The rate falls after every five epochs in a row that bring no gain."""
    factor, best, waited = 1.0, -1.0, 0
    for _, _, accuracy in history.curve:
        best, waited = (accuracy, 0) if accuracy is not None and accuracy > best else (best, waited + 1)
        if waited == _RATE_PATIENCE:
            factor, waited = factor * _RATE_FACTOR, 0
    return factor
