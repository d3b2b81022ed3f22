"""A model of sounds, trained on some folds of ESC-10 and streamed on another.

DATA has a folder for each sound, and the first character of a file's name is its fold.
"""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import click
import numpy as np

import ehtnn
from benchmarks.common.audio import CHUNK, RATE, as_pcm, joined_files
from benchmarks.common.tables import write_table
from benchmarks.listening.costs import cpu_table
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats
from ehtnn.creating.scenes import FLOOR_DBFS, at_level, pink_noise
from ehtnn.text import table
from ehtnn_trainer import read_recipe, train
from ehtnn_trainer.evaluation.trials import poisson_interval

_STEADY = ("chainsaw", "fire crackling", "helicopter", "rain", "sea waves")
_GAP = 3 * RATE
_SENSITIVITIES = (0.3, 0.5, 0.7)
_ROOM_LEVELS_DBFS = (-80, -66, -55, -45)
_TIMED_SECONDS = 300


class Result(NamedTuple):
    label: str
    clip_is_right: bool
    labels: set[str]
    """Those that the stream reported from the clip's start to the next one's."""
    delay: float | None


def _streamed(
    model: ehtnn.Model, clips: Sequence[tuple[str, Floats]], speech: Floats | None, sensitivity: float
) -> Iterator[Result]:
    """One stream of all the clips, in random order. Any speech is as loud as the clip that it overlaps."""
    random, stream = np.random.default_rng(0), model.stream(sensitivity=sensitivity)
    for index in random.permutation(len(clips)):
        label, clip = clips[index]
        samples = at_level(random.standard_normal(len(clip) + _GAP, np.float32), FLOOR_DBFS)
        samples[: len(clip)] += clip
        if speech is not None:
            overlap = speech[random.integers(len(speech) - len(samples)) :][: len(samples)]
            samples += overlap * (clip.std() / overlap.std())
        samples /= max(1, np.abs(samples).max())
        onset = int(np.argmax(np.abs(clip) > 0.1 * np.abs(clip).max()))
        reports = [
            (event.label, (at + CHUNK - onset) / RATE)
            for at in range(0, len(samples), CHUNK)
            for event in stream.feed(samples[at : at + CHUNK])
        ]
        predicted = model.classify(clip if speech is None else samples[: len(clip)], sample_rate=RATE).label
        delay = next((seconds for name, seconds in reports if name == label), None)
        yield Result(label, predicted == label, {name for name, _ in reports}, delay)


def _row(name: str, results: Sequence[Result]) -> list[object]:
    shares = (
        fmean(x.clip_is_right for x in results),
        fmean(x.label in x.labels for x in results),
        fmean(x.labels == {x.label} for x in results),
    )
    delay = median([x.delay for x in results if x.delay is not None] or [np.nan])
    return [name, len(results), *(f"{share:.1%}" for share in shares), f"{delay:.2f} s"]


@click.command()
@click.argument("data", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="For the run. A finished one is used again.")
@click.option("--speech", "speech_folder", type=Path, required=True, help="Speech that training never saw.")
@click.option("--train-folds", default="12", show_default=True)
@click.option("--test-fold", default="3", show_default=True)
@click.option("--config", type=Path, help="A recipe. The default is none.")
def main(
    data: Path, output: Path, speech_folder: Path, train_folds: str, test_fold: str, config: Path | None
) -> None:
    files = audio_files(data.resolve())
    if not (output / "run/model").exists():
        given = [file for file in files if file.name[0] in train_folds]
        listing = write_table(output / "train.csv", given, with_speakers=False)
        began = time.process_time()
        train(listing, output / "run", read_recipe(config) if config else None)
        click.echo(f"Training took {time.process_time() - began:.0f} s of CPU.")
    model = ehtnn.load(output / "run")
    clips = [(file.parent.name, read_audio(file, RATE)) for file in files if file.name[0] == test_fold]
    speech = joined_files(speech_folder)

    alone = [*_streamed(model, clips, None, 0.5)]
    recalls = [
        _row("all", alone),
        _row("steady", [x for x in alone if x.label in _STEADY]),
        _row("short", [x for x in alone if x.label not in _STEADY]),
        _row("under speech", [*_streamed(model, clips, speech, 0.5)]),
    ]
    click.echo(table([["sounds", "clips", "clip accuracy", "recall", "and no other", "delay"], *recalls]))

    hours, curve = len(speech) / RATE / 3_600, []
    for sensitivity in _SENSITIVITIES:
        results = _streamed(model, clips, None, sensitivity)
        count = len(model.timeline(speech, sample_rate=RATE, sensitivity=sensitivity))
        low, high = (x / hours for x in poisson_interval(count))
        recall = fmean(x.label in x.labels for x in results)
        curve.append([sensitivity, f"{recall:.1%}", f"{count / hours:.1f} ({low:.1f} to {high:.1f})"])
    click.echo(table([["sensitivity", "recall", f"events an hour, in {hours:.2f} h of speech"], *curve]))

    random = np.random.default_rng(0)
    noises = [random.standard_normal(30 * RATE, np.float32), pink_noise(30, RATE, random)]
    rooms = [at_level(noise, level) for noise in noises for level in _ROOM_LEVELS_DBFS]
    count = sum(len(model.timeline(room, sample_rate=RATE)) for room in rooms)
    click.echo(f"Events in 30 s each of white and pink noise at {_ROOM_LEVELS_DBFS} dBFS: {count}")
    pcm = as_pcm(speech[: _TIMED_SECONDS * RATE])
    click.echo(cpu_table(model, ["microWakeWord"], {"running speech": pcm}))


if __name__ == "__main__":
    main()
