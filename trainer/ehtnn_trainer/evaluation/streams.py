"""Scoring a model as a stream: recall, wrong labels, false accepts an hour, and delay."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import NormalDist, median

import numpy as np

from ehtnn import AudioError, Model
from ehtnn.audio.files import open_audio, read_audio
from ehtnn.audio.samples import ChunkConverter, Floats
from ehtnn.cli.terminal import table
from ehtnn.corpora import Data
from ehtnn.corpora.background import background_files
from ehtnn.errors import DataError
from ehtnn.inference.windows import sound_windows
from ehtnn.streaming.detector import DEFAULT_SENSITIVITY
from ehtnn.streaming.endpointer import SoundFinder
from ehtnn.tree import RESERVED_LABELS, UNKNOWN
from ehtnn_exporter.progress import progress
from ehtnn_trainer.augment.scenes import scene
from ehtnn_trainer.calibration.replay import Heard, noted, replay
from ehtnn_trainer.data.decoding import report_skipped
from ehtnn_trainer.evaluation.scored_clips import Readable

_SENSITIVITIES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


@dataclass(frozen=True)
class Point:
    sensitivity: float
    recall: float
    """The share of commands that are reported once, with the right label."""
    wrong_label: float
    delay_seconds: float | None
    """The median, from the end of a command's speech to its event."""
    other_words_accepted: float | None
    false_accepts: int
    false_accepts_an_hour: float | None
    false_accepts_interval: tuple[float, float] | None
    """At 95%, an hour."""


@dataclass(frozen=True)
class StreamEvaluation:
    commands: int
    other_words: int
    negative_hours: float
    curve: Sequence[Point]
    notes: Sequence[str]

    @property
    def default(self) -> Point:
        return next(point for point in self.curve if point.sensitivity == DEFAULT_SENSITIVITY)

    def rows(self) -> list[list[str]]:
        def cells(point: Point) -> dict[str, str]:
            row = {
                "sensitivity": f"{point.sensitivity:.1f}{' (default)' if point is self.default else ''}",
                "recall": f"{point.recall:.1%}",
                "wrong label": f"{point.wrong_label:.1%}",
                "delay": "" if point.delay_seconds is None else f"{1e3 * point.delay_seconds:.0f} ms",
            }
            if point.other_words_accepted is not None:
                row["other words accepted"] = f"{point.other_words_accepted:.1%}"
            if point.false_accepts_interval:
                row["false accepts"] = str(point.false_accepts)
                row["an hour"] = f"{point.false_accepts_an_hour:.2f}"
                row["95% interval"] = "{:.2f} to {:.2f}".format(*point.false_accepts_interval)
            return row

        return [list(cells(self.default)), *(list(cells(point).values()) for point in self.curve)]

    def __str__(self) -> str:
        heard = f"{self.commands} commands and {self.other_words} other words in noise"
        return f"{table(self.rows())}\n\n{heard}; {self.negative_hours:.2f} hours of negatives."


def evaluate_stream(
    model: Model,
    data: Data,
    *,
    negatives: Data = (),
    noise: Data = (),
    snr_db: tuple[float, float] = (10, 20),
    gain_db: float = 0,
    columns: Sequence[str] | None = None,
    **names: str | None,
) -> StreamEvaluation:
    """Splice the labelled clips into `noise`, and count false accepts on `negatives`, a stream a file."""
    rate, manifest, clips = model.sample_rate, model.manifest, Readable(model, data, columns, **names)
    noises = [read_audio(file, rate) for file in background_files(noise)]
    negative_files = background_files(negatives)
    truth: list[str] = []
    starts, ends = [], []

    def words() -> Iterator[Floats]:
        for clip, samples in clips:
            truth.append(clip.label)
            yield samples

    def audio() -> Iterator[Floats]:
        for slot in scene(words(), noises, rate, snr_db):
            starts.append(slot.start)
            ends.append(slot.speech_end)
            yield slot.samples * np.float32(10 ** (gain_db / 20))

    spliced, _ = hear_stream(model, audio())
    commands = [index for index, label in enumerate(truth) if label not in RESERVED_LABELS]
    others = [index for index, label in enumerate(truth) if label == UNKNOWN]
    if not commands:
        raise DataError("The data has no clip of the model's own labels, so there is no recall to measure.")
    streams, hours = _hear_files(model, negative_files, clips.notes)

    def point(sensitivity: float) -> Point:
        slots: list[list[tuple[str, float]]] = [[] for _ in truth]
        for event, reported in replay(spliced, manifest, sensitivity):
            slots[bisect_right(starts, (event.start + event.end) / 2) - 1].append((event.label, reported))
        delays = [
            slots[i][0][1] - ends[i] for i in commands if [label for label, _ in slots[i]] == [truth[i]]
        ]
        accepts = sum(1 for heard in streams for _ in replay(heard, manifest, sensitivity))
        low, high = poisson_interval(accepts)
        return Point(
            sensitivity,
            recall=len(delays) / len(commands),
            wrong_label=sum(any(label != truth[i] for label, _ in slots[i]) for i in commands)
            / len(commands),
            delay_seconds=median(delays) if delays else None,
            other_words_accepted=sum(bool(slots[i]) for i in others) / len(others) if others else None,
            false_accepts=accepts,
            false_accepts_an_hour=accepts / hours if hours else None,
            false_accepts_interval=(low / hours, high / hours) if hours else None,
        )

    if not hours:
        clips.notes.append("To count false accepts, give recordings that hold no command with --negatives.")
    return StreamEvaluation(len(commands), len(others), hours, [*map(point, _SENSITIVITIES)], clips.notes)


def hear_stream(model: Model, chunks: Iterable[Floats]) -> tuple[Heard, float]:
    finder, heard = (
        SoundFinder(model.manifest.mode, model.manifest.proposer.pause_seconds, model.sample_rate),
        [],
    )
    for chunk in chain(chunks, [None]):
        sounds = finder.flush() if chunk is None else finder.feed(chunk)
        heard += noted(sounds, [model.all_logits(sound_windows(model.manifest, item)) for item in sounds])
    return heard, finder.now


def _hear_files(model: Model, files: Sequence[Path], notes: list[str]) -> tuple[list[Heard], float]:
    streams, seconds, skipped = [], 0.0, []
    for file in progress(files, "Negatives", unit="file") if files else ():
        try:
            with open_audio(file) as decoded:
                heard, length = hear_stream(
                    model, map(ChunkConverter(decoded.sample_rate, model.sample_rate).feed, decoded.blocks)
                )
        except AudioError as error:
            skipped.append(str(error))
        else:
            streams.append(heard)
            seconds += length
    report_skipped(skipped)
    notes += [f"Unreadable negatives are left out: {len(skipped)}."] if skipped else []
    return streams, seconds / 3_600


def poisson_interval(count: int) -> tuple[float, float]:
    """At 95%, by Byar's approximation, which is within 0.03 of the exact limits."""
    z = NormalDist().inv_cdf(0.975)

    def limit(n: int, sign: int) -> float:
        return n * (1 - 1 / (9 * n) + sign * z / (3 * n**0.5)) ** 3 if n else 0.0

    return limit(count, -1), limit(count + 1, 1)
