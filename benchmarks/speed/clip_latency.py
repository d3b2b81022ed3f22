"""One second of samples to a label: a bundle against MLPerf Tiny's int8 DS-CNN with its own features.

All get the same clips, in alternating rounds of one process, and are timed in CPU time.
"""

import platform
import time
from collections.abc import Callable
from functools import partial
from itertools import compress
from math import nan
from pathlib import Path
from statistics import fmean, median
from typing import Any

import click
import numpy as np
from threadpoolctl import threadpool_limits

import ehtnn
from benchmarks.common.audio import RATE
from benchmarks.common.peers import DsCnn, sphinx_classifier
from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats
from ehtnn.corpora import read_corpus
from ehtnn.text import table
from ehtnn.tree import RESERVED_LABELS, UNKNOWN

_BATCH, _SLOW_BATCH = 100, 3


def _label(model: ehtnn.Model, samples: Floats) -> str:
    return model.classify(samples, sample_rate=RATE).label


@click.command()
@click.argument("data", type=Path)
@click.option("--ds-cnn", type=Path, required=True, help="kws_ref_model.tflite from mlcommons/tiny.")
@click.option("--model", default="commands", show_default=True)
@click.option("--rounds", default=7, show_default=True)
@click.option("--sphinx", is_flag=True, help="Add PocketSphinx.")
def main(data: Path, ds_cnn: Path, model: str, rounds: int, sphinx: bool) -> None:
    """Race on the twelve-class clips in DATA. The mean counts the few that go to a deep stage."""
    clips = read_corpus(data).clips
    sounds = [read_audio(clip.file, RATE)[:RATE] for clip in clips]
    sounds = [np.pad(samples, (0, RATE - len(samples))) for samples in sounds]
    truth = np.array([clip.label for clip in clips])
    kinds: list[Any] = [[True] * len(clips), ~np.isin(truth, RESERVED_LABELS), truth == UNKNOWN]
    racers: dict[str, Callable[[Floats], str]] = {"DS-CNN, litert": DsCnn(ds_cnn)}
    for engine in ("litert", "onnx"):
        racers[f"ehtnn, {engine}"] = partial(_label, ehtnn.load(model, engine=engine))
    if sphinx:
        racers["PocketSphinx"] = sphinx_classifier(ehtnn.load(model).manifest.event_labels)
    times: dict[str, list[float]] = {name: [] for name in racers}
    with threadpool_limits(1):
        labels = {name: [racer(samples) for samples in sounds] for name, racer in racers.items()}
        for start in [*range(0, len(sounds), _BATCH)] * rounds:
            for name, racer in racers.items():
                for samples in sounds[start : start + (_SLOW_BATCH if name == "PocketSphinx" else _BATCH)]:
                    began = time.thread_time()
                    racer(samples)
                    times[name].append(time.thread_time() - began)
    rows = [["", "accuracy", "on commands", "on _unknown_", "median CPU us", "ratio", "mean", "ratio"]]
    for name in racers:
        right = [label == clip.label for label, clip in zip(labels[name], clips, strict=True)]
        rows.append([name, *(f"{fmean([*compress(right, kind)] or [nan]):.1%}" for kind in kinds)])
        for average in (median, fmean):
            own, theirs = average(times[name]), average(times["DS-CNN, litert"])
            rows[-1] += [f"{own * 1e6:.0f}", f"{own / theirs:.2f}"]
    same = fmean(a == b for a, b in zip(labels["ehtnn, litert"], labels["ehtnn, onnx"], strict=True))
    click.echo(f"{len(clips)} clips, on {platform.machine()}\n{table(rows)}")
    click.echo(f"TFLite and ONNX give the same label on {same:.2%}.")


if __name__ == "__main__":
    main()
