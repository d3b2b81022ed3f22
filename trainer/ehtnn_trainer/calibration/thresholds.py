"""The gate's threshold and a stream's two, from held-out takes and talk."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ehtnn.bundle.manifest import Manifest
from ehtnn.inference.router import probabilities, route
from ehtnn.inference.windows import sound_windows
from ehtnn.streaming.endpointer import sounds_in
from ehtnn.tree import RESERVED_LABELS
from ehtnn_exporter.progress import progress
from ehtnn_exporter.reference import window_logits
from ehtnn_exporter.trained import Trained
from ehtnn_trainer.calibration.replay import Heard, noted, replay
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.settings import DetectionSettings
from ehtnn_trainer.trees.gate import below_gate

Logits = Mapping[str, Sequence[float]]

_CANDIDATES = [round(1 / (1 + float(np.exp(-x))), 4) for x in np.arange(-0.4, 9, 0.05)]
_GATE_RANGE = (0.05, 0.5)
_UNMEASURED_LEAST = (0.5, 0.8)
_UNMEASURED_SURE = 0.92
_FEWEST_ACCEPTS = 2
_FILES_AT_ONCE = 32


def with_gate_threshold(manifest: Manifest, truth: Sequence[str], logits: Sequence[Logits]) -> Manifest:
    """Half of what 99 in 100 held-out commands reach, since a closed gate cannot be undone below."""
    trees = dict(manifest.trees)
    for column, tree in manifest.trees.items():
        if below_gate(tree.root) is not tree.root:
            gate, name = tree.decisions[tree.root.name], tree.root.name
            spoken = (row for label, row in zip(truth, logits, strict=True) if label not in RESERVED_LABELS)
            chances = [probabilities(gate, row[name])[1] for row in spoken] or [0.0]
            threshold = round(float(np.clip(np.percentile(chances, 1) / 2, *_GATE_RANGE)), 3)
            trees[column] = replace(
                tree, decisions={**tree.decisions, name: replace(gate, threshold=threshold)}
            )
    return replace(manifest, trees=trees)


def with_stream_thresholds(
    trained: Trained, confidences: Sequence[float], talk: Sequence[Recording], settings: DetectionSettings
) -> Manifest:
    """`confidences` are those of the held-out commands that the model got right."""
    manifest, streams = trained.manifest, _hear(trained, talk)
    hours = sum(item.seconds for item in talk) / 3_600
    allowed = int(settings.false_accepts_an_hour * hours)
    is_measured = allowed >= _FEWEST_ACCEPTS

    def at(least: float, sure: float) -> Manifest:
        proposer = replace(manifest.proposer, immediate_confidence=sure)
        return replace(manifest, proposer=proposer, detector=replace(manifest.detector, threshold=least))

    def accepts(least: float, sure: float) -> int:
        tried = at(least, sure)
        return sum(1 for heard in streams for _ in replay(heard, tried))

    found = stream_thresholds(accepts, allowed if is_measured else None, confidences, settings.min_confidence)
    facts = {
        "set_on": "held-out talk" if is_measured else "held-out takes" if confidences else "nothing",
        "talk_hours": round(hours, 2),
        "false_accepts_in_it": accepts(*found),
    }
    return replace(at(*found), provenance={**manifest.provenance, "thresholds": facts})


def stream_thresholds(
    accepts: Callable[[float, float], int],
    allowed: int | None,
    confidences: Sequence[float],
    least: float | None,
) -> tuple[float, float]:
    """The lowest that give the `allowed` accepts, which is None if the talk is too short to show a rate."""

    def lowest(floor: float, most: int, count: Callable[[float], int]) -> float:
        tried = [floor, *(x for x in _CANDIDATES if x > floor)]
        return tried[min(bisect_left(tried, True, key=lambda x: count(x) <= most), len(tried) - 1)]

    weak, fair = np.percentile(confidences or [1], [10, 25]).tolist()
    sure = _UNMEASURED_SURE
    if allowed is not None:
        # Most commands should count as sure, or they would all be slow. That may cost half of the accepts.
        most = accepts(_CANDIDATES[0], 1.0) + (allowed + 1) // 2
        sure = lowest(round(fair, 4), most, lambda x: accepts(_CANDIDATES[0], x))
    if least is not None:
        found = least
    elif allowed is not None:
        found = lowest(_CANDIDATES[0], allowed, lambda x: accepts(x, max(x, sure)))
    else:
        found = round(float(np.clip(0.9 * weak, *_UNMEASURED_LEAST)), 3)
    if allowed is None:
        # One odd sound in short talk must not make the model deaf, so it can only make it slower.
        floor, most = max(found, sure), accepts(found, 1.0)
    else:
        # Noise makes commands less sure than the held-out ones, so what is left of the rate buys speed.
        floor, most = found, max(allowed, accepts(found, max(found, sure)))
    return found, lowest(floor, most, lambda x: accepts(found, x))


def _hear(trained: Trained, talk: Sequence[Recording]) -> list[Heard]:
    manifest, streams = trained.manifest, []
    starts = range(0, len(talk), _FILES_AT_ONCE)
    for at in progress(starts, "Setting thresholds") if len(starts) > 1 else starts:
        by_file = [
            sounds_in(i.samples(), manifest.mode, manifest.proposer.pause_seconds, i.sample_rate)
            for i in talk[at : at + _FILES_AT_ONCE]
        ]
        logits = window_logits(
            trained, (sound_windows(manifest, sound) for sounds in by_file for sound in sounds)
        )
        streams += [noted(sounds, [next(logits) for _ in sounds]) for sounds in by_file]
    # Nearly all talk holds nothing like a command, and the search replays the rest many times.
    return [
        heard
        for heard in streams
        if any(route(manifest.trees, row.__getitem__).label not in RESERVED_LABELS for _, row in heard)
    ]
