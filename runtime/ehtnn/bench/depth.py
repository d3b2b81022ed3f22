"""Accuracy against mean latency, as the confidence under which a clip goes deeper moves."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from time import thread_time

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bench.report import legend_text, new_figure, save_figure
from ehtnn.bundle.self_test import self_test_sound
from ehtnn.corpora import Data, read_corpus
from ehtnn.corpora.clip_audio import read_samples
from ehtnn.errors import AudioError, DataError
from ehtnn.model import Model, load
from ehtnn.text import label_key, printable, table
from ehtnn.tree import UNKNOWN

_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
_BATCH = 50


@dataclass(frozen=True)
class Point:
    model: str
    engine: str
    below: float
    is_default: bool
    clips: int
    deeper: float
    """The share of the clips that went deeper."""
    accuracy: float
    mean: float
    """Microseconds of CPU from samples to a label."""
    median: float


def depth_curve(source: str, engine: str, data: Data) -> list[Point]:
    """Classify the labelled clips at each threshold, in turns. A model with no deep node has one point."""
    model = load(source, engine=engine)
    manifest, models = model.manifest, {0.0: model}
    own = {node.below for node in manifest.deep_nodes.values()}
    if own:
        model.all_logits([self_test_sound(manifest)])  # So that opening the deep stages is not timed.
        models = {below: copy(model) for below in sorted({*_THRESHOLDS, *own})}
        for below, each in models.items():
            each.manifest = manifest.with_deep_threshold(below)
    results: dict[float, list[tuple[bool, bool, float]]] = {below: [] for below in models}
    clips = _labelled(model, data)
    while batch := [*islice(clips, _BATCH)]:
        for below, each in models.items():
            for label, samples in batch:
                began = thread_time()
                found = each.classify(samples, sample_rate=model.sample_rate)
                spent, is_deep = thread_time() - began, not manifest.deep_nodes.keys().isdisjoint(found.path)
                results[below].append((is_deep, label_key(found.label) == label, 1e6 * spent))
    points = []
    for below, rows in results.items():
        deeper, accuracy, mean = np.mean(rows, axis=0).tolist()
        scores = (
            round(deeper, 4),
            round(accuracy, 4),
            round(mean, 1),
            round(float(np.median(rows, axis=0)[2]), 1),
        )
        points.append(Point(source, engine, below, below in own or not own, len(rows), *scores))
    return points


def _labelled(model: Model, data: Data) -> Iterator[tuple[str, Floats]]:
    """A label that the model lacks counts as `_unknown_`."""
    trees, known = model.manifest.trees, {*map(label_key, (*model.manifest.event_labels, *model.labels))}
    clips = read_corpus(data, [*trees] if len(trees) > 1 else None).clips
    if (
        others := {x.label for x in clips if label_key(x.label) not in known}
    ) and UNKNOWN not in model.labels:
        raise DataError(f"The model has no label {min(others)!r}. Give clips of its own labels.")
    for clip, samples in read_samples(clips, model.sample_rate):
        if isinstance(samples, AudioError):
            raise samples
        yield label_key(UNKNOWN if clip.label in others else clip.label), samples


def curve_text(points: Sequence[Point]) -> str:
    rows = [
        [
            f"{x.below:g}{' (its own)' * x.is_default}",
            f"{x.deeper:.1%}",
            f"{x.accuracy:.1%}",
            f"{x.mean:,.0f}",
            f"{x.median:,.0f}",
        ]
        for x in points
    ]
    title = printable(f"{points[0].model} on {points[0].engine}, {points[0].clips:,} clips")
    return f"{title}\n{table([['deeper below', 'clips that go', 'accuracy', 'mean us', 'median us'], *rows])}"


def plot_curves(curves: Sequence[Sequence[Point]], path: Path) -> None:
    figure = new_figure(7, 4)
    axes = figure.subplots()
    for points in curves:
        name = legend_text(f"{points[0].model}, {points[0].engine}")
        axes.plot([x.mean for x in points], [100 * x.accuracy for x in points], "o-", label=name)
        for x in points if len(points) > 1 else ():
            place, weight = (x.mean, 100 * x.accuracy), "bold" if x.is_default else "normal"
            axes.annotate(f"{x.below:g}", place, (4, -10), textcoords="offset points", size=8, weight=weight)
    axes.set(xlabel="Mean microseconds of CPU a clip, by threshold", ylabel="Accuracy, %", xscale="log")
    axes.legend()
    save_figure(figure, path)
