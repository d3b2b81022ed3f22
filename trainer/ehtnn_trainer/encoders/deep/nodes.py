"""Adding deep nodes to a trained model: on the streaming trunk, or on a pretrained encoder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product

import keras
import numpy as np
from keras import layers
from scipy.special import log_softmax

from ehtnn.bundle.manifest import HELD_OUT_SCORES, DeepNode, FromFrontEnd, FromStage, LabelTree, Stage
from ehtnn.bundle.manifest_json import rounded
from ehtnn.creating.pretrained import Pretrained
from ehtnn.frontend import FrontEnd
from ehtnn.inference.router import deep_probabilities, route
from ehtnn.metrics import score
from ehtnn_exporter.progress import progress
from ehtnn_exporter.reference import float_logits
from ehtnn_exporter.trained import Trained
from ehtnn_trainer.calibration.thresholds import Logits
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.windowing import example_mode
from ehtnn_trainer.encoders.checkpoint import Checkpoint, find_unless_trunk
from ehtnn_trainer.encoders.deep.trunk_head import example_rows, fit_head, window_frames
from ehtnn_trainer.encoders.extraction import EmbeddingExtractor
from ehtnn_trainer.encoders.probe import fit_probes
from ehtnn_trainer.encoders.whisper import ENCODER, FEWEST_FRAMES, MOST_FRAMES, pooled_encoder
from ehtnn_trainer.networks import FEATURES, LOGITS
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.balance import sampling_weights
from ehtnn_trainer.training.dataloader.batches import label_numbers
from ehtnn_trainer.training.job import Scored

DEEP_TRUNK, _DEEP_FRONTEND = "streaming_trunk", "deep_mel"
_SHARES, _TEMPERATURES = np.arange(0, 0.75, 0.05).round(2), np.geomspace(0.4, 2.5, 15).round(2)
_USUAL_SHARE, _SHARE_SPREAD, _LOG_TEMPERATURE_SPREAD = 0.3, 0.15, 0.3
_ENCODER_CHECK_CLIPS = 128


def with_deep_nodes(
    trained: Trained, dataset: Dataset, settings: TrainingSettings, scored: Scored | None = None
) -> Trained:
    """A deep node for each tree, on `settings.deeper`. A refit is calibrated as its `scored` model."""
    if checkpoint := find_unless_trunk(settings.deeper or ""):
        trained = _on_encoder(trained, dataset, settings, checkpoint)
    else:
        trained = _on_trunk(trained, dataset, settings)
    manifest, held_out = trained.manifest, dataset.split.held_out
    if scored:
        trees = {
            column: _with_mixing(tree, scored.manifest.trees[column])
            for column, tree in manifest.trees.items()
        }
        return replace(trained, manifest=replace(manifest, trees=trees))
    if not held_out:
        return trained
    clips = (item.samples() for item in held_out)
    logits = [*progress(float_logits(trained, clips), "Calibrating", total=len(held_out), unit="clip")]
    trees = {
        column: _calibrated(tree, [item.clip.value(index) for item in held_out], logits)
        for index, (column, tree) in enumerate(manifest.trees.items())
    }
    scores = score([item.label for item in held_out], [route(trees, row.__getitem__) for row in logits])
    provenance = {**manifest.provenance, HELD_OUT_SCORES: rounded(asdict(scores))}
    return replace(trained, manifest=replace(manifest, trees=trees, provenance=provenance))


def _on_trunk(trained: Trained, dataset: Dataset, settings: TrainingSettings) -> Trained:
    pretrained, training, trees = Pretrained(), dataset.examples.training, trained.manifest.trees.values()
    mode, counts = example_mode(training, dataset.mode), Counter(item.label for item in training)
    shown = sampling_weights(counts)
    rows, sources = example_rows(
        training, [shown[x.label] / counts[x.label] for x in training], mode, settings.seed
    )
    heads = []
    for tree, labels in zip(trees, label_numbers(training, [x.root for x in trees])[sources].T, strict=True):
        own = slice(None) if labels.min() >= 0 else labels >= 0
        heads.append(fit_head(rows[own], labels[own], pretrained.trunk.classes, _log_prior(tree)))
    (stage,), size = pretrained.model.manifest.stages.values(), window_frames(mode)
    stage = replace(stage, input=FromFrontEnd(_DEEP_FRONTEND, size, size))
    trained = replace(trained, files={**trained.files, **pretrained.files([*stage.files])})
    return _joined(trained, pretrained.trunk.frontend, DEEP_TRUNK, stage, heads, settings.deeper_below)


def _on_encoder(
    trained: Trained, dataset: Dataset, settings: TrainingSettings, checkpoint: Checkpoint
) -> Trained:
    training, trees = dataset.examples.training, trained.manifest.trees.values()
    extractor = EmbeddingExtractor(checkpoint, example_mode(training, dataset.mode), settings.encoder_layers)
    probes = fit_probes(
        extractor.examples(training, [tree.root for tree in trees]), deepest=dataset.mode.is_event
    )
    heads = []
    for tree, probe in zip(trees, probes, strict=True):
        features = keras.Input(probe.kernel.shape[:1])
        heads.append(keras.Model(features, layers.Dense(len(probe.bias))(features)))
        heads[-1].set_weights([probe.kernel, probe.bias + _log_prior(tree)])
    stage = Stage(FromFrontEnd(_DEEP_FRONTEND, FEWEST_FRAMES, MOST_FRAMES), (FEATURES,), hub=checkpoint.hub)
    trained = replace(
        trained,
        networks={**trained.networks, ENCODER: pooled_encoder(checkpoint, probes[0].layers)},
        check_clips=trained.check_clips[:: len(trained.check_clips) // _ENCODER_CHECK_CLIPS + 1],
    )
    return _joined(trained, checkpoint.frontend, ENCODER, stage, heads, settings.deeper_below)


def _log_prior(tree: LabelTree) -> np.ndarray:
    return np.log([tree.label_mix[label] for label in tree.root.labels], dtype=np.float32)


def _joined(
    trained: Trained, frontend: FrontEnd, name: str, stage: Stage, heads: Sequence[keras.Model], below: float
) -> Trained:
    """With a stage of that `name`, and on its first output one of the `heads` for each tree."""
    manifest, networks, trees = trained.manifest, dict(trained.networks), {}
    stages = {**manifest.stages, name: stage}
    for index, ((column, tree), head) in enumerate(zip(manifest.trees.items(), heads, strict=True)):
        own, labels = f"deep{index or ''}", tree.root.labels
        stages[own], networks[own] = Stage(FromStage(name, stage.outputs[0]), (LOGITS,)), head
        node = DeepNode(own, own, LOGITS, labels, (0.0,) * len(labels), below, _USUAL_SHARE)
        trees[column] = replace(tree, deeper=node)
    frontends: Mapping[str, FrontEnd] = {**manifest.frontends, _DEEP_FRONTEND: frontend}
    manifest = replace(manifest, frontends=frontends, stages=stages, trees=trees)
    return replace(trained, manifest=manifest, networks=networks)


def _with_mixing(tree: LabelTree, other: LabelTree) -> LabelTree:
    assert tree.deeper and other.deeper
    return replace(
        tree, deeper=replace(tree.deeper, share=other.deeper.share, temperature=other.deeper.temperature)
    )


def _calibrated(tree: LabelTree, truth: Sequence[str], logits: Sequence[Logits]) -> LabelTree:
    """The share and temperature with the least log loss on the clips that go deeper, near the usual ones."""
    node, counts = tree.deeper, Counter(truth)
    assert node
    pairs = zip(truth, logits, strict=True)
    unsure = [
        (x, row)
        for x, row in pairs
        if x in node.labels and node.name in route({"": tree}, row.__getitem__).path
    ]
    if not unsure:
        return tree
    weights = np.array([tree.label_mix[label] / counts[label] for label, _ in unsure])
    weights *= weights.sum() / (weights**2).sum()
    places = np.arange(len(unsure)), [node.labels.index(label) for label, _ in unsure]
    deep, first = (
        np.log(
            [
                [*deep_probabilities(tree, replace(node, share=x), row.__getitem__).values()]
                for _, row in unsure
            ]
        )
        for x in (0.0, 1.0)
    )

    def loss(pair: tuple[float, float]) -> float:
        share, temperature = pair
        logs = log_softmax(((1 - share) * deep + share * first) / temperature, axis=1)
        spreads = (share - _USUAL_SHARE) / _SHARE_SPREAD, np.log(temperature) / _LOG_TEMPERATURE_SPREAD
        return float(np.dot(spreads, spreads) / 2 - logs[places] @ weights)

    share, temperature = min(product(_SHARES.tolist(), _TEMPERATURES.tolist()), key=loss)
    return replace(tree, deeper=replace(node, share=share, temperature=temperature))
