"""The gate's threshold and a VAD stream's two, from held-out clips and background speech."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ehtnn
from ehtnn.bundle.manifest import Manifest, VadSettings
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.bundle.reader import MANIFEST_NAME
from ehtnn.inference.router import probabilities
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.events import Event
from ehtnn.tree import RESERVED_LABELS
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.settings import DetectionSettings
from ehtnn_trainer.trees.arrange import below_gate

Logits = Mapping[str, Sequence[float]]

_GRID = [round(1 / (1 + float(np.exp(-x))), 4) for x in np.arange(-0.4, 9, 0.05)]
_GATE_RANGE = (0.05, 0.5)
_DEFAULT_THRESHOLDS = (0.5, 0.8)
_DEFAULT_IMMEDIATE = 0.92
_FEWEST_ACCEPTS = 2
_NO_AUDIO = np.zeros(0, np.float32)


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


def with_default_thresholds(
    manifest: Manifest, confidences: Sequence[float], settings: DetectionSettings
) -> Manifest:
    """A stream's thresholds before any negatives. `confidences` are of the held-out clips that were right.

    Only words have them. Utterances are always reported, and the family for sounds sets its own.
    """
    if not manifest.mode.is_event:
        return manifest
    weak, fair = np.percentile(confidences or [1], [10, 25]).round(4).tolist()
    facts = {
        "set_on": "held-out clips" if confidences else "nothing",
        "held_out_confidences": [weak, fair],
        "speech_hours": 0.0,
        "false_accepts_in_it": 0,
    }
    found = stream_thresholds(lambda *_: 0, None, (weak, fair), settings.min_confidence)
    return _with_thresholds(manifest, *found, facts)


def calibrate_run(run: Path, negatives: Sequence[Recording], settings: DetectionSettings) -> None:
    """Stream background speech through the run's exported bundle, and store the thresholds that it calls for.

    A run whose thresholds did not come from `with_default_thresholds` is left as it is.
    """
    if not negatives:
        return
    model = ehtnn.load(run / BUNDLE_FOLDER)
    if "held_out_confidences" not in (facts := model.manifest.provenance.get("thresholds", {})):
        return
    streams, hours = _candidates(model, negatives), sum(item.seconds for item in negatives) / 3_600

    def false_accepts(threshold: float, immediate: float) -> int:
        detector, count = Detector(_with_thresholds(model.manifest, threshold, immediate, facts)), 0
        for stream in streams:
            detector.reset()
            count += sum(detector.accepts(event, immediate * is_strict) for event, is_strict in stream)
        return count

    allowed = int((settings.false_accepts_an_hour or 1) * hours)
    is_measured = allowed >= _FEWEST_ACCEPTS
    found = stream_thresholds(
        false_accepts,
        allowed if is_measured else None,
        facts["held_out_confidences"],
        settings.min_confidence,
    )
    facts = facts | {"speech_hours": round(hours, 2), "false_accepts_in_it": false_accepts(*found)}
    facts |= {"set_on": "held-out speech"} if is_measured else {}
    for path in (run / BUNDLE_FOLDER / MANIFEST_NAME, run / FLOAT_FOLDER / MANIFEST_NAME):
        manifest = _with_thresholds(parse_manifest(path.read_bytes()), *found, facts)
        path.write_text(dump_manifest(manifest), "utf-8")


def stream_thresholds(
    accepts: Callable[[float, float], int],
    allowed: int | None,
    confidences: Sequence[float],
    fixed: float | None,
) -> tuple[float, float]:
    """The detector's threshold and the immediate confidence: the lowest that keep to `allowed` false accepts.

    `accepts` counts the false accepts at a pair. `allowed` is None if the negatives are too short to show a
    rate. `confidences` are the held-out clips' tenth and 25th percentiles, and `fixed` is a user's threshold.
    """

    def lowest(floor: float, most: int, count: Callable[[float], int]) -> float:
        tried = [floor, *(x for x in _GRID if x > floor)]
        return tried[min(bisect_left(tried, True, key=lambda x: count(x) <= most), len(tried) - 1)]

    (weak, fair), threshold = confidences, fixed
    if allowed is None:
        if threshold is None:
            threshold = round(float(np.clip(0.9 * weak, *_DEFAULT_THRESHOLDS)), 3)
        # One odd sound in a little speech must not cause misses, so it can only make the model slower.
        floor, most = max(threshold, _DEFAULT_IMMEDIATE), accepts(threshold, 1.0)
    else:
        # Most commands should be immediate, or they would all be slow. That may cost half of the rate.
        quick = lowest(fair, accepts(_GRID[0], 1.0) + (allowed + 1) // 2, partial(accepts, _GRID[0]))
        if threshold is None:
            threshold = lowest(_GRID[0], allowed, lambda x: accepts(x, quick))
        # Noise lowers confidence below that of the held-out clips, so what is left of the rate buys speed.
        floor, most = max(threshold, _GRID[0]), max(allowed, accepts(threshold, quick))
    return threshold, lowest(floor, most, partial(accepts, threshold))


def _with_thresholds(
    manifest: Manifest, threshold: float, immediate: float, facts: Mapping[str, Any]
) -> Manifest:
    assert isinstance(manifest.proposer, VadSettings)
    return replace(
        manifest,
        proposer=replace(manifest.proposer, immediate_confidence=immediate),
        detector=replace(manifest.detector, threshold=threshold),
        provenance={**manifest.provenance, "thresholds": facts},
    )


def _candidates(model: ehtnn.Model, negatives: Sequence[Recording]) -> list[list[tuple[Event, bool]]]:
    """For each recording that has any: its candidates, and whether each needs the immediate confidence."""
    streams = []
    found: list[tuple[Event, bool]] = []
    for item in progress(negatives, "Setting thresholds", unit="file") if len(negatives) > 32 else negatives:
        stream = model.stream(sample_rate=item.sample_rate)
        stream.on_candidate = lambda event, least: found.append(
            (replace(event, samples=_NO_AUDIO), least > 0)
        )
        stream.feed(item.samples())
        stream.flush()
        if found:
            streams.append(found.copy())
            found.clear()
    return streams
