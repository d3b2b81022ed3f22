"""Training the small CNN on sounds, and setting its thresholds."""

import time
from collections.abc import Mapping
from importlib.metadata import version
from itertools import chain
from math import log, sqrt

import keras
import numpy as np
from keras import layers

from ehtnn.bundle.manifest import FromFrontEnd, SlidingSettings
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer.networks import (
    SMALL_FRONTEND,
    TRUNK,
    Network,
    Tensor,
    build_tree_network,
    default_network,
    residual_block,
    tree_output,
)
from ehtnn_trainer.settings import Settings
from ehtnn_trainer.sounds.batches import ROOM_SHARE, SOUND_SHARE, SoundBatches
from ehtnn_trainer.sounds.features import Negatives
from ehtnn_trainer.sounds.thresholds import calibrate_detector, played
from ehtnn_trainer.training.balance import expected_mix
from ehtnn_trainer.training.checkpoints import network_fingerprint
from ehtnn_trainer.training.distribution import choose_devices
from ehtnn_trainer.training.fitted import FRONTEND, Fitted
from ehtnn_trainer.training.job import Job, fingerprint
from ehtnn_trainer.training.loop import Plan, fit
from ehtnn_trainer.training.losses import tree_losses
from ehtnn_trainer.training.small_cnn import UPDATE_RATE_SHARE, accuracy_meter, warm_start_steps
from ehtnn_trainer.training.warm_start import load_pretrained, warm_start

_LEARNING_RATE, _PRETRAINED_LEARNING_RATE = 0.01, 0.004
_STEPS = (1_000, 30_000)
_ASIDE_SHARE = 0.15
_SHARES = {UNKNOWN: 1 - SOUND_SHARE - ROOM_SHARE, SILENCE: ROOM_SHARE}


def sound_network(width: float, pretrained: bool) -> Network:
    """The default CNN ignores the level, so it is also given the window's peak. Hiss is not faint rain."""

    def trunk(spectrogram: Tensor) -> Tensor:
        features = default_network(width).trunk(spectrogram)
        if pretrained:
            load_pretrained(keras.Model(spectrogram, features, name=TRUNK), None)
        peak = layers.Rescaling(0.25)(layers.GlobalMaxPooling2D(keepdims=True)(spectrogram))
        return residual_block(layers.Add()([features, layers.Conv2D(features.shape[-1], 1)(peak)]))

    return Network(trunk, residual_block)


def default_steps(clip_count: int) -> int:
    return int(np.clip(round(120 * sqrt(clip_count), -2), *_STEPS))


def fit_sounds(job: Job, all_settings: Settings, shipped: Negatives) -> Fitted:
    """It resumes from a checkpoint of the very same job."""
    began, dataset, settings = time.process_time(), job.dataset, all_settings.training
    assert isinstance(dataset.proposer, SlidingSettings)
    training, roots = dataset.split.training, list(job.roots.values())
    aside, speech = np.split(shipped.speech, [int(_ASIDE_SHARE * len(shipped.speech))])
    frames = SMALL_FRONTEND.frame_count(round(dataset.mode.window_seconds * SMALL_FRONTEND.sample_rate))
    batches = SoundBatches(
        training, shipped._replace(speech=speech), roots, frames, settings, choose_devices().count
    )
    pretrained = not settings.from_scratch and job.network is None and settings.width == 1
    network = job.network or sound_network(settings.width, pretrained)
    source = FromFrontEnd(FRONTEND, frames, frames)
    # Thresholds are calibrated on the joint model, so it must give the very confidence of a route.
    built = build_tree_network(roots, network, source, SMALL_FRONTEND.bands, gated=False, scores_leaves=False)

    count = sum(item.label not in RESERVED_LABELS for item in training)
    steps = settings.steps or default_steps(count)
    rate = settings.learning_rate or (_PRETRAINED_LEARNING_RATE if pretrained else _LEARNING_RATE)
    facts = {"own_network": job.network is not None, "from_general_trunk": pretrained}
    if job.earlier and (fewer := warm_start_steps(steps, settings.update_share)):
        warm_start(load_trained(job.earlier), job.roots, built.networks)
        steps, rate, facts["warm_started"] = fewer, UPDATE_RATE_SHARE * rate, True

    mixes = {column: _label_mix(counts, settings.label_mix) for column, counts in dataset.counts.items()}
    adjustments = {}
    for index, (column, shown) in enumerate(zip(job.roots, batches.shown, strict=True)):
        shares = {label: SOUND_SHARE * share for label, share in shown.items()} | _SHARES
        adjustments[tree_output(index)] = [log(shares[x] / mixes[column][x]) for x in roots[index].labels]
    clips = [(item.digest, item.clip.values) for item in training]
    facts_of_job = clips, len(speech), roots, dataset.mode, settings, steps, version("ehtnn")
    checkpoint = job.checkpoints / fingerprint(*facts_of_job, network_fingerprint(built.joint))
    plan = Plan(tree_losses(adjustments), steps, rate, settings.mixed_precision)
    accuracy = accuracy_meter(built.joint, dataset.split.held_out, roots, dataset.mode, frames)
    preparation = time.process_time() - began
    history = fit(built.joint, batches, plan, checkpoint, accuracy)
    history.seconds += preparation

    negatives = chain(
        played(aside), (SMALL_FRONTEND.power(x.samples()) for x in dataset.calibration_negatives)
    )
    detector, thresholds = calibrate_detector(
        built.joint.predict_on_batch, roots, negatives, frames, dataset.proposer, all_settings.detection
    )
    provenance = {**facts, "steps": steps, "thresholds": thresholds}
    return Fitted(
        SMALL_FRONTEND,
        built.stages,
        built.networks,
        mixes,
        {"all nodes": history},
        provenance,
        detector=detector,
    )


def _label_mix(counts: Mapping[str, int], given: Mapping[str, float] | str) -> dict[str, float]:
    """Unless they are given, the reserved labels weigh as they do in a batch."""
    if isinstance(given, str):
        return expected_mix(counts, given)
    sounds = sum(weight for x, weight in expected_mix(counts, given).items() if x not in RESERVED_LABELS)
    reserved = {label: round(sounds * share / SOUND_SHARE, 2) for label, share in _SHARES.items()}
    return expected_mix(counts, {**reserved, **given})
