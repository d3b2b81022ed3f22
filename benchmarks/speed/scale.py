"""Time and memory on inputs of the largest stated sizes. It needs Linux, and about 15 GB of scratch disk."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import soundfile

from benchmarks.common.audio import RATE, joined_files
from benchmarks.common.processes import EHTNN, cost
from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import convert
from ehtnn.corpora import Clip, read_corpus
from ehtnn.text import table

_ROWS, _HOURS, _CLIPS = 2_000_000, 10, 200_000
_PARTS = ("table", "file", "training")
_ACCENTS = ("", "United States English", "England English", "")

Row = list[str]


def _row(name: str, command: Sequence[object]) -> Row:
    used = cost([*EHTNN, *command])
    rate = re.search(r"trained on (\d+) clips a second", used.log)
    return [name, f"{used.cpu_seconds:.1f}", f"{used.megabytes:.0f}", rate[1] if rate else ""]


def _tables(folder: Path) -> Iterator[Row]:
    with (plain := folder / "plain.csv").open("w") as file:
        file.write("path,label,speaker\n")
        file.writelines(f"w{n % 30}/{n}.wav,w{n % 30},s{n % 5_000}\n" for n in range(_ROWS))
    yield _row(f"tree, a plain table of {_ROWS:,} rows", ["tree", plain])
    with (voices := folder / "validated.tsv").open("w") as file:
        file.write("client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\taccents\tlocale\n")
        file.writelines(
            f'{n // 40:0128x}\t{n}.mp3\t"A made-up sentence of usual length, number {n}.\t2\t0\tteens\tmale\t'
            f"{_ACCENTS[n // 40 % 4]}\ten\n"
            for n in range(_ROWS)
        )
    yield _row("tree, as many in Common Voice's layout", ["tree", voices])


def _long_file(speech: Path, folder: Path) -> Iterator[Row]:
    sentences = joined_files(speech, 100)
    for rate, channels in ((RATE, 1), (48_000, 2)):
        minute = np.resize(convert(sentences, RATE, rate), 60 * rate)[:, None].repeat(channels, 1)
        with soundfile.SoundFile(long := folder / "long.wav", "w", rate, channels, format="RF64") as file:
            for _ in range(60 * _HOURS):
                file.write(minute)
        yield _row(f"classify, {_HOURS} hours at {rate} Hz in {channels} channels", ["classify", long])
        long.unlink()


def _training(clips: Sequence[Clip], folder: Path) -> Iterator[Row]:
    """Each round of repeats is a little quieter, so that no file is a copy that the cache already has."""
    rows = ["path,label,speaker"]
    for number, clip in enumerate(islice(cycle(clips), _CLIPS)):
        turn, first = divmod(number, len(clips))
        samples = read_audio(folder / f"{first}.wav" if turn else clip.file, RATE)
        soundfile.write(folder / f"{number}.wav", np.clip(samples * 0.98**turn, -1, 1), RATE)
        rows.append(f"{number}.wav,{clip.label},{clip.group}")
    for count in (len(clips), _CLIPS):
        (listed := folder / "clips.csv").write_text("\n".join(rows[: count + 1]))
        options = ["-o", folder / f"run{count}", "--from-scratch", "--steps", 4_000]
        yield _row(f"train, {count:,} clips", ["train", listed, *options])


@click.command()
@click.option("--clips", type=Path, required=True, help="Labelled commands, which are repeated.")
@click.option("--speech", type=Path, required=True, help="A folder of sentences.")
@click.option("--only", "parts", type=click.Choice(_PARTS), multiple=True, default=_PARTS)
def main(clips: Path, speech: Path, parts: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, spoken = Path(scratch), [clip for clip in read_corpus(clips).clips if clip.group]
        os.environ["EHTNN_CACHE"] = str(folder / "cache")
        runs = (_tables(folder), _long_file(speech, folder), _training(spoken, folder))
        rows = [row for part, run in zip(_PARTS, runs, strict=True) if part in parts for row in run]
    click.echo(table([["the whole process", "CPU seconds", "peak MB", "clips a second"], *rows]))


if __name__ == "__main__":
    main()
