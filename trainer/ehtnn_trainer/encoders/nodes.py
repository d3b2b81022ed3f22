"""A tree of linear nodes on a frozen encoder."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace

import keras
import numpy as np
from keras import layers, ops

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromFrontEnd, FromStage, Stage
from ehtnn.tree import RESERVED_LABELS, UNKNOWN, Node, leaves_of
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.windowing import encoder_mode, example_mode
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.encoders.extraction import EmbeddingExtractor
from ehtnn_trainer.encoders.probe import Probe, fit_probes, side_by_side
from ehtnn_trainer.encoders.rejection import Centroids, fit_centroids
from ehtnn_trainer.encoders.whisper import ENCODER, FEWEST_FRAMES, MOST_FRAMES, pooled_encoder
from ehtnn_trainer.networks import FEATURES, LOGITS, Tensor
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import expected_mix
from ehtnn_trainer.training.fitted import FRONTEND, Fitted, History

ENCODER_LAYERS = "encoder_layers"
"""A key of the provenance: the layers that the nodes read, counted from 1."""
_LEARNABLE_SPEAKERS = 10
_SHARPNESS = 60.0
_ROUNDING = 1e-6  # Of a difference of probabilities, in float32.

log = logging.getLogger("ehtnn.trainer")


def fit_encoder_nodes(dataset: Dataset, roots: Mapping[str, Node], settings: TrainingSettings) -> Fitted:
    began, examples, checkpoint = (
        time.process_time(),
        dataset.examples,
        find_checkpoint(settings.encoder or ""),
    )
    extractor = EmbeddingExtractor(
        checkpoint, encoder_mode(example_mode(examples.training, dataset.mode)), settings.encoder_layers
    )
    columns = extractor.examples(examples.training, list(roots.values()))
    # Early layers tell the user's voices from the negatives' ones. That validates well, and rejects no word.
    rejects = dataset.mode.is_event and all(UNKNOWN in root.labels for root in roots.values())
    probes = fit_probes(columns, deepest=rejects)
    pooled = probes[0].layers
    log.info(
        "The nodes read the encoder's layers %d to %d, of %d.",
        pooled.start + 1,
        pooled.stop,
        checkpoint.layers,
    )
    stages = {
        ENCODER: Stage(FromFrontEnd(FRONTEND, FEWEST_FRAMES, MOST_FRAMES), (FEATURES,), hub=checkpoint.hub)
    }
    networks, mixes, speakers = {ENCODER: pooled_encoder(checkpoint, pooled)}, {}, dataset.speaker_counts
    for (column, root), probe, own in zip(roots.items(), probes, columns, strict=True):
        centroids = fit_centroids(own, pooled, root.labels) if rejects else None
        mixes[column] = _mix(
            dataset.counts[column], {} if dataset.mode.is_event else speakers[column], settings
        )
        prior = np.log([mixes[column][label] for label in root.labels], dtype=np.float32)
        for node in root.walk():
            stages[node.name] = Stage(FromStage(ENCODER, FEATURES), (LOGITS,))
            networks[node.name] = _node(node, root, replace(probe, bias=probe.bias + prior), centroids)
    held_out = None
    if examples is dataset.split and examples.held_out:
        features = side_by_side(extractor.embeddings(examples.held_out), pooled)
        by_node = {
            name: ops.convert_to_numpy(networks[name](features)) for name in networks.keys() - {ENCODER}
        }
        held_out = [{name: rows[i].tolist() for name, rows in by_node.items()} for i in range(len(features))]
    facts = {ENCODER_LAYERS: [number + 1 for number in pooled], "training_speakers": speakers}
    history = History(seconds=time.process_time() - began)
    return Fitted(
        checkpoint.frontend, stages, networks, mixes, {"all nodes": history}, facts, held_out, is_joint=True
    )


def _mix(
    counts: Mapping[str, int], speakers: Mapping[str, int], settings: TrainingSettings
) -> dict[str, float]:
    """An accent with few speakers is known only by their voices, so it must not win every unclear clip."""
    if isinstance(settings.label_mix, str):
        return expected_mix(counts, settings.label_mix)
    enough = min(_LEARNABLE_SPEAKERS, max(speakers.values(), default=0))
    few = {
        label: (n / enough) ** 3
        for label, n in speakers.items()
        if 0 < n < enough and label not in RESERVED_LABELS
    }
    return expected_mix(counts, {**few, **settings.label_mix})


def _node(node: Node, root: Node, probe: Probe, centroids: Centroids | None = None) -> keras.Model:
    """A child's probability is the sum of its labels', so the whole tree gives just what the probe does."""
    below = [root.labels.index(label) for label in node.labels]
    members = np.array([[label in leaves_of(child) for child in node.children] for label in node.labels], "f")
    kernel, bias = probe.kernel[:, below], probe.bias[below]
    if centroids is None or UNKNOWN not in node.labels:
        return node_network(node.name, kernel, bias, members)
    # The probability of a label whose centroid is too far away goes to _unknown_.
    mean, spread, directions, thresholds = centroids.of(below)
    features = keras.Input(kernel.shape[:1])
    units = layers.UnitNormalization()((features - mean) * (1 / spread))
    is_near = _dense(units, _SHARPNESS * directions, -_SHARPNESS * thresholds, "sigmoid")
    kept, unknown = _dense(features, kernel, bias, "softmax") * is_near, members[node.labels.index(UNKNOWN)]
    chances = _dense(kept, members - unknown, unknown)
    return keras.Model(features, ops.log(ops.maximum(chances, _ROUNDING)), name=node.name)


def _dense(x: Tensor, kernel: Floats, bias: Floats, activation: str | None = None) -> Tensor:
    layer = layers.Dense(len(bias), activation)
    result = layer(x)
    layer.set_weights([kernel, bias])
    return result


def node_network(name: str, kernel: Floats, bias: Floats, members: Floats) -> keras.Model:
    """The arguments after the name are its weights, in order."""
    features = keras.Input(kernel.shape[:1])
    chances = layers.Dense(members.shape[1], use_bias=False)(layers.Dense(len(bias), "softmax")(features))
    network = keras.Model(features, ops.log(ops.maximum(chances, 1e-30)), name=name)
    network.set_weights([kernel, bias, members])
    return network
