"""Each sound's threshold, from held-out negatives that are played through the stream's smoothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import inf, prod
from typing import Any

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import DetectorSettings, SlidingSettings
from ehtnn.inference.router import joined_label
from ehtnn.inference.smoothing import Smoother
from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn_trainer.networks import SMALL_FRONTEND, tree_output
from ehtnn_trainer.settings import DetectionSettings
from ehtnn_trainer.sounds.features import Codes, decode

# Three confident windows reach the lower limit. A short sound could never reach more than the upper.
_LEAST, _MOST = 0.87, 0.95
_PAUSE_SECONDS = 1.5
_BATCH = 256
_SHIPPED_GAINS_DB = (-25, -5)
"""Shipped chunks peak near full scale. Each is played at these levels."""


def played(chunks: Codes) -> Iterator[Floats]:
    """Mel power of the shipped chunks, end to end."""
    if len(chunks):
        yield from (decode(np.concatenate(chunks)) * np.float32(10 ** (x / 10)) for x in _SHIPPED_GAINS_DB)


def calibrate_detector(
    predict: Callable[[Floats], Mapping[str, Floats]],
    roots: Sequence[Node],
    negatives: Iterable[Floats],
    frames: int,
    proposer: SlidingSettings,
    settings: DetectionSettings,
) -> tuple[DetectorSettings, dict[str, Any]]:
    """The lowest thresholds that keep the rate of false accepts, and the facts for the provenance.

    `negatives` are spectrograms of mel power, and `predict` is the joint model.
    """
    hop = max(1, round(proposer.hop_seconds * SMALL_FRONTEND.sample_rate / SMALL_FRONTEND.hop_size))
    windows = (
        logs[at : at + frames]
        for logs in map(SMALL_FRONTEND.compress, negatives)
        for at in range(0, len(logs) - frames + 1, hop)
    )
    smoother, count = Smoother(proposer), 0
    peaks: dict[str, list[float]] = defaultdict(list)
    last: dict[str, float] = defaultdict(lambda: -inf)
    for count, (label, confidence) in enumerate(_predictions(predict, roots, windows), 1):
        smoothed = smoother.add(label, confidence)
        if label not in RESERVED_LABELS:
            is_same = (count - last[label]) * proposer.hop_seconds <= _PAUSE_SECONDS
            peaks[label].append(max(smoothed, peaks[label].pop() if is_same else 0))
            last[label] = count
    hours = count * proposer.hop_seconds / 3_600
    # One odd chunk of negatives says nothing of a label, and must not cost it recall.
    labels = prod(len(set(root.labels) - set(RESERVED_LABELS)) for root in roots)
    allowed = max(len(_SHIPPED_GAINS_DB), int((settings.false_accepts_an_hour or 1) * hours / labels))
    raised = {
        label: round(min(peak + 0.002, _MOST), 3)
        for label, each in peaks.items()
        for peak in sorted(each, reverse=True)[allowed : allowed + 1]
        if peak >= _LEAST and settings.min_confidence is None
    }
    least = _LEAST if settings.min_confidence is None else settings.min_confidence
    detector = DetectorSettings(least, raised, _PAUSE_SECONDS)
    facts = {
        "set_on": "held-out speech" if hours else "nothing",
        "speech_hours": round(hours, 2),
        "false_accepts_in_it": sum(
            x >= detector.threshold_of(label) for label in peaks for x in peaks[label]
        ),
    }
    return detector, facts


def _predictions(
    predict: Callable[[Floats], Mapping[str, Floats]], roots: Sequence[Node], windows: Iterator[Floats]
) -> Iterator[tuple[str, float]]:
    while batch := list(islice(windows, _BATCH)):
        outputs = predict(np.stack(batch)[..., None])
        by_tree = [outputs[tree_output(index)] for index in range(len(roots))]
        labels = [np.array(root.labels)[x.argmax(axis=1)] for root, x in zip(roots, by_tree, strict=True)]
        confidences = np.exp(np.sum([x.max(axis=1) for x in by_tree], axis=0))
        yield from zip(map(joined_label, np.transpose(labels).tolist()), confidences.tolist(), strict=True)
