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
from ehtnn.tree import RESERVED_LABELS, Node, leaves_of
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.framing import example_mode
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.encoders.hearing import Hearing
from ehtnn_trainer.encoders.probe import Probe, fit_probes, side_by_side
from ehtnn_trainer.encoders.whisper import ENCODER, FEWEST_FRAMES, MOST_FRAMES, pooled_encoder
from ehtnn_trainer.networks import FEATURES, LOGITS
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import expected_mix
from ehtnn_trainer.training.fitted import FRONTEND, Fitted, History

ENCODER_LAYERS = "encoder_layers"
"""A key of the provenance: the layers that the nodes hear, counted from 1."""
_LEARNABLE_SPEAKERS = 10

log = logging.getLogger("ehtnn.trainer")


def fit_encoder_nodes(dataset: Dataset, roots: Mapping[str, Node], settings: TrainingSettings) -> Fitted:
    began, examples, checkpoint = (
        time.process_time(),
        dataset.examples,
        find_checkpoint(settings.encoder or ""),
    )
    hearing = Hearing(checkpoint, example_mode(examples.training, dataset.mode), settings.encoder_layers)
    probes = fit_probes(hearing.examples(examples.training, list(roots.values())))
    heard = probes[0].layers
    log.info(
        "The nodes hear the encoder's layers %d to %d, of %d.", heard.start + 1, heard.stop, checkpoint.layers
    )
    stages = {
        ENCODER: Stage(FromFrontEnd(FRONTEND, FEWEST_FRAMES, MOST_FRAMES), (FEATURES,), hub=checkpoint.hub)
    }
    networks, mixes, speakers = {ENCODER: pooled_encoder(checkpoint, heard)}, {}, dataset.speaker_counts
    for (column, root), probe in zip(roots.items(), probes, strict=True):
        mixes[column] = _mix(
            dataset.counts[column], speakers[column] if dataset.mode.kind == "utterances" else {}, settings
        )
        prior = np.log([mixes[column][label] for label in root.labels], dtype=np.float32)
        for node in root.walk():
            stages[node.name] = Stage(FromStage(ENCODER, FEATURES), (LOGITS,))
            networks[node.name] = _node(node, root, replace(probe, bias=probe.bias + prior))
    held_out = None
    if examples is dataset.split and examples.held_out:
        features = side_by_side(hearing.embeddings(examples.held_out), heard)
        by_node = {
            name: ops.convert_to_numpy(networks[name](features)) for name in networks.keys() - {ENCODER}
        }
        held_out = [{name: rows[i].tolist() for name, rows in by_node.items()} for i in range(len(features))]
    facts = {ENCODER_LAYERS: [number + 1 for number in heard], "training_speakers": speakers}
    history = History(seconds=time.process_time() - began)
    return Fitted(checkpoint.frontend, stages, networks, mixes, {"all nodes": history}, facts, held_out)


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


def _node(node: Node, root: Node, probe: Probe) -> keras.Model:
    """A child's chance is the sum of its labels', so the whole tree gives just what the probe does."""
    below = [root.labels.index(label) for label in node.labels]
    members = np.array([[label in leaves_of(child) for child in node.children] for label in node.labels], "f")
    return node_network(node.name, probe.kernel[:, below], probe.bias[below], members)


def node_network(name: str, kernel: Floats, bias: Floats, members: Floats) -> keras.Model:
    """The arguments after the name are its weights, in order."""
    features = keras.Input(kernel.shape[:1])
    chances = layers.Dense(members.shape[1], use_bias=False)(layers.Dense(len(bias), "softmax")(features))
    network = keras.Model(features, ops.log(ops.maximum(chances, 1e-30)), name=name)
    network.set_weights([kernel, bias, members])
    return network
