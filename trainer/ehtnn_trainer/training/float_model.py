"""From a dataset and its trees to a calibrated float model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from math import ceil

import numpy as np

from ehtnn.bundle.manifest import (
    HELD_OUT_SCORES,
    LEARNING_CURVES,
    Decision,
    DetectorSettings,
    LabelTree,
    Manifest,
)
from ehtnn.bundle.manifest_json import rounded
from ehtnn.inference.crops import loudest_window
from ehtnn.inference.router import route
from ehtnn.metrics import score
from ehtnn.tree import RESERVED_LABELS
from ehtnn_exporter.progress import progress
from ehtnn_exporter.reference import float_logits
from ehtnn_exporter.trained import CheckClip, Trained
from ehtnn_trainer.calibration.temperatures import calibrate
from ehtnn_trainer.calibration.thresholds import Logits, with_default_thresholds, with_gate_threshold
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.networks import GATE, LOGITS
from ehtnn_trainer.settings import DetectionSettings
from ehtnn_trainer.training.device import start_device
from ehtnn_trainer.training.fitted import FRONTEND, Fitted
from ehtnn_trainer.training.job import Job, Scored
from ehtnn_trainer.trees.arrange import below_gate

_CHECK_CLIPS_A_LABEL = 60
_CHECK_CLIPS, _ENCODER_CHECK_CLIPS = 2_000, 32
_CHECK_CLIP_SECONDS = 30
_CLOSE_CALL = 0.8  # On validation clips, no route that was surer than this had a likelier leaf.


def learn(job: Job, fit: Callable[[Job], Fitted], seed: int, detection: DetectionSettings) -> Trained:
    """Start the device, `fit` the networks, describe them in a manifest and calibrate it."""
    device, dataset, roots = start_device(seed), job.dataset, job.roots
    job.checkpoints.mkdir(parents=True, exist_ok=True)
    fitted = fit(job)
    trees = {}
    for column, root in roots.items():
        decisions = {}
        for node in root.walk():
            is_gate = below_gate(node) is not node
            offsets = (0.0,) * len(node.children)
            decisions[node.name] = Decision(GATE if is_gate else node.name, LOGITS, offsets)
        below = _CLOSE_CALL if fitted.is_joint and root.height > 1 else 0.0
        trees[column] = LabelTree(root, decisions, fitted.label_mixes[column], revisit_below=below)
        if column in fitted.wanted_mixes:
            trees[column] = trees[column].with_label_mix(fitted.wanted_mixes[column])
    provenance = {
        **job.provenance,
        "device": device,
        "parameters": sum(stage.count_params() for stage in fitted.networks.values()),
        **fitted.provenance,
        "training_seconds": round(sum(history.seconds for history in fitted.histories.values()), 1),
        LEARNING_CURVES: rounded(
            {name: history.curve for name, history in fitted.histories.items() if history.curve}
        ),
    }
    detector = fitted.detector or DetectorSettings(detection.min_confidence or 0.0)
    manifest = Manifest(
        {FRONTEND: fitted.frontend},
        fitted.stages,
        trees,
        dataset.mode,
        dataset.proposer,
        detector,
        provenance=provenance,
    )
    is_slow = any(stage.hub for stage in fitted.stages.values())
    trained = Trained(manifest, fitted.networks, _check_clips(dataset, is_slow))
    if job.scored:
        return _calibrated_as(job.scored, trained, dataset, detection)
    clips = map(Recording.samples, dataset.split.held_out)
    logits = fitted.held_out_logits or [
        *progress(float_logits(trained, clips), "Calibrating", total=len(dataset.split.held_out), unit="clip")
    ]
    return _calibrated(trained, logits, dataset, detection, temperatures=not fitted.detector)


def _calibrated(
    trained: Trained,
    logits: Sequence[Logits],
    dataset: Dataset,
    detection: DetectionSettings,
    temperatures: bool,
) -> Trained:
    """Temperatures first, since thresholds are of the confidence that they give."""
    manifest, held_out = trained.manifest, dataset.split.held_out
    truth = [item.label for item in held_out]
    trees = {
        column: calibrate(tree, [item.clip.value(index) for item in held_out], logits)
        if temperatures
        else tree
        for index, (column, tree) in enumerate(manifest.trees.items())
    }
    manifest = with_gate_threshold(replace(manifest, trees=trees), truth, logits)
    predictions = [route(manifest.trees, clip.__getitem__) for clip in logits]
    if predictions:
        scores = {HELD_OUT_SCORES: rounded(asdict(score(truth, predictions)))}
        manifest = replace(manifest, provenance={**manifest.provenance, **scores})
    pairs = zip(truth, predictions, strict=True)
    confidences = [item.confidence for label, item in pairs if item.label == label not in RESERVED_LABELS]
    return replace(trained, manifest=with_default_thresholds(manifest, confidences, detection))


def _calibrated_as(
    scored: Scored, trained: Trained, dataset: Dataset, detection: DetectionSettings
) -> Trained:
    """A refit has no held-out clips, so it takes what they showed of the scored model."""
    first, manifest = scored.manifest, trained.manifest
    trees = {}
    for column, tree in manifest.trees.items():
        decisions = {
            name: replace(first.decisions[name], offsets=own.offsets) for name, own in tree.decisions.items()
        }
        trees[column] = replace(tree, decisions=decisions)
    facts = {key: first.provenance[key] for key in (HELD_OUT_SCORES, LEARNING_CURVES)}
    manifest = replace(manifest, trees=trees, provenance={**manifest.provenance, **facts})
    return replace(trained, manifest=with_default_thresholds(manifest, scored.confidences, detection))


def _check_clips(dataset: Dataset, is_slow: bool) -> list[CheckClip]:
    """Held-out clips of every label, topped up from training so that a rare label has enough."""
    random = np.random.default_rng(0)
    labels = {item.label for item in dataset.split.training}
    each = min(_CHECK_CLIPS_A_LABEL, max(4 if len(dataset.columns) == 1 else 1, _CHECK_CLIPS // len(labels)))
    if is_slow:
        each = ceil(_ENCODER_CHECK_CLIPS / len(labels))
    chosen: dict[str, list[CheckClip]] = defaultdict(list)
    for side in (dataset.split.held_out, dataset.split.training):
        for index in random.permutation(len(side)):
            item = side[index]
            if len(chosen[item.label]) < each:
                longest = round(
                    (dataset.mode.window_seconds if is_slow else _CHECK_CLIP_SECONDS) * item.sample_rate
                )
                samples = loudest_window(item.samples(), item.sample_rate, longest)
                chosen[item.label].append(CheckClip(samples, item.label))
    return [clip for label in sorted(chosen) for clip in chosen[label]]
