"""From a dataset and a tree to a calibrated float model."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import asdict, replace
from importlib.metadata import version
from math import sqrt
from pathlib import Path

import numpy as np

from ehtnn.activity import loudest_window
from ehtnn.frontend import FrontEnd
from ehtnn.manifest import HELD_OUT_SCORES, Decision, FromFrontEnd, LabelTree, Manifest
from ehtnn.manifest_json import rounded
from ehtnn.router import route
from ehtnn.scores import score
from ehtnn.tree import Node
from ehtnn.windows import select_windows
from ehtnn_exporter.progress import progress
from ehtnn_exporter.trained import CheckClip, Trained
from ehtnn_trainer.balance import expected_mix, logit_adjustments
from ehtnn_trainer.batches import Batches
from ehtnn_trainer.dataset import Dataset
from ehtnn_trainer.decoding import Recording
from ehtnn_trainer.device import start_device
from ehtnn_trainer.fitting import fit
from ehtnn_trainer.networks import LOGITS, Network, build_tree_network, default_network
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.temperatures import calibrate

_FRONTEND, _COLUMN = "log_mel", "label"
_CHECK_CLIPS_A_LABEL = 60
_CHECK_CLIPS = 2_000
_CHECK_CLIP_SECONDS = 30

log = logging.getLogger("ehtnn.trainer")


def default_steps(clip_count: int) -> int:
    """More data earns more steps, but fewer passes over it."""
    return int(np.clip(round(110 * sqrt(clip_count), -2), 600, 30_000))


def learn(
    dataset: Dataset,
    root: Node,
    frontend: FrontEnd,
    recipe: Recipe,
    network: Network | None,
    checkpoints: Path,
) -> Trained:
    training, counts = dataset.split.training, dataset.counts
    recipe = replace(recipe, steps=(steps := recipe.steps or default_steps(len(training))))
    device = start_device(recipe.seed)
    batches = Batches(training, root, frontend, dataset.mode, recipe)
    source = FromFrontEnd(_FRONTEND, batches.frames, batches.frames)
    built = build_tree_network(root, network or default_network(recipe.width), source, frontend.bands)
    log.info("Training %s parameters on %s.", f"{built.joint.count_params():,}", device)

    # A checkpoint is taken up only by a run of the same clips, settings and shapes.
    shapes = [tuple(weight.shape) for weight in built.joint.weights]
    identity = ([(item.digest, item.label) for item in training], recipe, shapes, version("ehtnn"))
    checkpoints.mkdir(parents=True, exist_ok=True)
    checkpoint = checkpoints / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]}.weights.h5"
    mix = expected_mix(counts, recipe.label_mix)
    adjustments = logit_adjustments(counts, mix)
    fit(
        built.joint,
        batches,
        [adjustments[label] for label in root.labels],
        steps,
        recipe.learning_rate,
        checkpoint,
    )

    decisions = {node.name: Decision(node.name, LOGITS, (0.0,) * len(node.children)) for node in root.walk()}
    tree = LabelTree(root, decisions, mix)
    provenance = {
        "made_by": f"ehtnn {version('ehtnn')}",
        "device": device,
        "parameters": built.joint.count_params(),
        "recipe": {key: value for key, value in asdict(recipe).items() if value not in (None, {})},
        "training_clips": counts,
        "notes": dataset.notes,
    }
    manifest = Manifest(
        {_FRONTEND: frontend}, built.stages, {_COLUMN: tree}, dataset.mode, provenance=provenance
    )
    return _calibrated(Trained(manifest, built.networks, _check_clips(dataset)), dataset.split.held_out)


def _calibrated(trained: Trained, held_out: list[Recording]) -> Trained:
    if not held_out:
        return trained
    model, manifest = trained.float_model(), trained.manifest
    truth = [item.label for item in held_out]
    logits = [
        model.all_logits(select_windows(manifest, item.samples()))
        for item in progress(held_out, "Calibrating", unit="clip")
    ]
    trees = {_COLUMN: calibrate(manifest.trees[_COLUMN], truth, logits)}
    scores = score(truth, [route(trees, clip.__getitem__) for clip in logits])
    provenance = {**manifest.provenance, HELD_OUT_SCORES: rounded(asdict(scores))}
    return replace(trained, manifest=replace(manifest, trees=trees, provenance=provenance))


def _check_clips(dataset: Dataset) -> list[CheckClip]:
    """Held-out clips of every label, topped up from training so that a rare label has enough."""
    random = np.random.default_rng(0)
    each = min(_CHECK_CLIPS_A_LABEL, max(4, _CHECK_CLIPS // len(dataset.counts)))
    chosen: dict[str, list[CheckClip]] = defaultdict(list)
    for side in (dataset.split.held_out, dataset.split.training):
        for index in random.permutation(len(side)):
            item = side[index]
            if len(chosen[item.label]) < each:
                samples = loudest_window(
                    item.samples(), item.sample_rate, _CHECK_CLIP_SECONDS * item.sample_rate
                )
                chosen[item.label].append(CheckClip(samples, item.label))
    return [clip for label in sorted(chosen) for clip in chosen[label]]
