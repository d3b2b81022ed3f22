"""Distillation targets from an encoder: hints from each clip's embedding, and soft labels for other audio."""

from collections.abc import Sequence
from itertools import chain, compress

import numpy as np
from scipy.special import softmax

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.tree import RESERVED_LABELS, SILENCE, Node
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.windowing import encoder_mode
from ehtnn_trainer.encoders.checkpoint import find_unless_trunk
from ehtnn_trainer.encoders.chunks import as_if_alone, is_one_phrase, speech_chunks, spliced_words
from ehtnn_trainer.encoders.extraction import EmbeddingExtractor
from ehtnn_trainer.encoders.probe import Examples, Probe, fit_probes, principal_axes, side_by_side
from ehtnn_trainer.settings import TrainingSettings
from ehtnn_trainer.training.dataloader.batches import DistillationTargets

_HINTS, _HINT_SAMPLE = 64, 8_000
_SPEECH_SPREAD, _CLIP_MARGIN = 2.0, 5.0
"""The teacher's logits are scaled to this spread on speech, and to this lead on a usual labelled clip."""
_LIKENESS_WEIGHT = 1.5
_WORDS_TO_SPEECH = 2.0
_BLOCK = 4_096


def distillation_targets(
    training: Sequence[Recording],
    unlabelled: Sequence[Recording],
    roots: Sequence[Node],
    mode: Mode,
    settings: TrainingSettings,
) -> DistillationTargets:
    extractor = EmbeddingExtractor(
        find_unless_trunk(settings.teacher or ""), encoder_mode(mode), settings.encoder_layers
    )
    is_running_speech = np.array([item.is_running_speech(mode) for item in training])
    # Training crops background speech and noise anywhere, so no one embedding of such a clip would hold.
    has_hints = ~is_running_speech & [item.label != SILENCE for item in training]
    hinted, labelled = (
        list(compress(training, has_hints)),
        [x for x in training if x.label not in RESERVED_LABELS],
    )
    own = [Node("", tuple(x for x in root.labels if x not in RESERVED_LABELS)) for root in roots]
    examples = extractor.examples(hinted, own)

    sentences = [item for item in unlabelled if not is_one_phrase(item, mode)]
    speech = speech_chunks([*sentences, *compress(training, is_running_speech)], labelled, mode)
    words = [item for item in unlabelled if is_one_phrase(item, mode)] + spliced_words(labelled, mode)
    windows = chain(([as_if_alone(item)] for item in speech), (extractor.windows(x.samples()) for x in words))
    of_chunks, is_speech = (
        extractor.embed(windows, len(speech + words)),
        np.arange(len(speech + words)) < len(speech),
    )

    teachable = [index for index, root in enumerate(own) if len(root.labels) > 1]
    probes = dict(
        zip(teachable, fit_probes([examples[i] for i in teachable]) if teachable else [], strict=True)
    )
    soft_labels, sampling_weights = (
        [np.zeros((len(of_chunks), len(root.labels)), "f") for root in roots],
        np.zeros(len(of_chunks)),
    )
    for index, probe in probes.items():
        logits, weights = _soft_logits(
            _projected(of_chunks, probe), is_speech, _usual_margin(probe, examples[index])
        )
        soft_labels[index][:, np.isin(roots[index].labels, own[index].labels)] = softmax(logits, axis=1)
        sampling_weights += weights

    depth = of_chunks.shape[1]
    summary = _summary(of_chunks, next((x.layers for x in probes.values()), range(depth * 2 // 3, depth)))
    hints, of_clips = (
        np.zeros((len(training), _HINTS), "f"),
        _projected(examples[0].embeddings[: len(hinted)], summary),
    )
    # Words said alone differ from chunks of speech in ways that the network need not learn.
    hints[has_hints] = of_clips - of_clips.mean(axis=0)
    hints = np.concatenate(
        [hints, _projected(of_chunks, summary) - np.outer(~is_speech, of_clips.mean(axis=0))]
    )
    return DistillationTargets(
        speech + words,
        is_speech,
        sampling_weights if probes else sampling_weights + 1,
        soft_labels,
        hints,
    )


def _usual_margin(probe: Probe, examples: Examples) -> float:
    logits = np.sort(probe.logits(examples.at_most(_BLOCK).features(probe.layers)))
    return float(np.median(logits[:, -1] - logits[:, -2])) + 1e-9


def _soft_logits(logits: Floats, is_speech: np.ndarray, margin: float) -> tuple[Floats, np.ndarray]:
    """Softened logits, and how often to show each chunk. Every label gets a fair share of both kinds."""
    weights = np.zeros(len(logits))
    if is_speech.any():
        centred = logits[is_speech] - logits[is_speech].mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        centred /= centred.std() + 1e-9
        likeness = np.exp(_LIKENESS_WEIGHT * np.minimum(centred.max(axis=1), 3))
        logits[is_speech], weights[is_speech] = _SPEECH_SPREAD * centred, likeness / likeness.sum()
    if not is_speech.all():
        best = logits[~is_speech].argmax(axis=1)
        rarity = 1 / np.bincount(best)[best]
        logits[~is_speech] *= _CLIP_MARGIN / margin
        weights[~is_speech] = _WORDS_TO_SPEECH * min(1, len(best) / _BLOCK) * rarity / rarity.sum()
    return logits, weights


def _projected(embeddings: np.ndarray, probe: Probe) -> Floats:
    blocks = (slice(at, at + _BLOCK) for at in range(0, len(embeddings), _BLOCK))
    return np.concatenate([probe.logits(side_by_side(embeddings, probe.layers, block)) for block in blocks])


def _summary(embeddings: np.ndarray, layers: range) -> Probe:
    """The main ways in which chunks of speech differ, half whitened, with a mean variance of 1."""
    sample = side_by_side(embeddings, layers, slice(_HINT_SAMPLE))
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(1e-4)
    directions, variances = principal_axes((sample - centre) / spread)
    kernel, count = np.zeros((len(centre), _HINTS), np.float32), min(_HINTS, int((variances > 1e-3).sum()))
    kernel[:, :count] = directions[:, ::-1][:, :count] / variances[::-1][:count] ** 0.25 / spread[:, None]
    kernel /= ((sample - centre) @ kernel).std() + 1e-9
    return Probe(layers, kernel, -centre @ kernel)
