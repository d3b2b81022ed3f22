"""Misses of "alexa" at equal false accepts: one of our models, openWakeWord and microWakeWord.

peers.py says how to install them.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats
from ehtnn.bench.measure import pcm_chunks
from ehtnn.cli.terminal import table
from ehtnn.corpora import read_corpus
from ehtnn.corpora.background import background_files
from ehtnn_trainer.calibration.replay import replay
from ehtnn_trainer.evaluation.streams import hear_stream
from peers import CHUNK, RATE, WAKE_WORD, Scorer, micro_wake_word, open_wake_word

_BUDGETS = (0, 1, 5)

Curve = Iterator[tuple[int, int]]
"""Misses and false accepts, at each setting."""
"""A peer's score after one more chunk of 16-bit samples."""


def with_room(samples: Floats) -> Floats:
    """Every system hears each file between two seconds of the same faint noise."""
    padded = np.pad(samples, (RATE, RATE + -len(samples) % CHUNK))
    return padded + np.random.default_rng(0).normal(0, 1e-4, len(padded)).astype(np.float32)


def ours(model: ehtnn.Model, positives: Sequence[Path], negatives: Sequence[Path]) -> Curve:
    heard = [hear_stream(model, [with_room(read_audio(file, RATE))])[0] for file in (*positives, *negatives)]
    for sensitivity in np.linspace(0, 1, 101).tolist():
        counts = [
            sum(e.label == WAKE_WORD for e, _ in replay(item, model.manifest, sensitivity)) for item in heard
        ]
        yield counts[: len(positives)].count(0), sum(counts[len(positives) :])


def peer(scorer: Scorer, positives: Sequence[Path], negatives: Sequence[Path]) -> Curve:
    """A file counts as at most one false accept, which favours the peer."""

    def best_score(file: Path) -> float:
        chunks = pcm_chunks(with_room(read_audio(file, RATE)), CHUNK)
        # The first chunks are left out, since they still hold the end of the last file.
        return max([*map(scorer, chunks)][RATE // CHUNK :])

    wanted, unwanted = (np.array([*map(best_score, files)]) for files in (positives, negatives))
    for threshold in np.unique(unwanted):
        yield int((wanted <= threshold).sum()), int((unwanted > threshold).sum())


@click.command()
@click.argument("data", type=Path)
@click.option("--model", required=True, help='One that has the label "alexa", and was not trained on DATA.')
@click.option("--negatives", type=Path, multiple=True, required=True)
def main(data: Path, model: str, negatives: tuple[Path, ...]) -> None:
    """DATA holds labelled clips, of which those of "alexa" are used."""
    files = (
        [clip.file for clip in read_corpus(data).clips if clip.label == WAKE_WORD],
        background_files(negatives),
    )
    curves = {
        "ehtnn": ours(ehtnn.load(model), *files),
        "openWakeWord": peer(open_wake_word(), *files),
        "microWakeWord": peer(micro_wake_word(), *files),
    }
    rows = [["misses at false accepts of at most", *map(str, _BUDGETS)]]
    for name, curve in curves.items():
        points = list(curve)
        fewest = (
            min((misses for misses, false in points if false <= most), default=None) for most in _BUDGETS
        )
        rows.append([name, *("none" if n is None else f"{n / len(files[0]):.1%}" for n in fewest)])
    click.echo(f"{len(files[0])} clips of {WAKE_WORD}, and {len(files[1])} files of negatives\n{table(rows)}")


if __name__ == "__main__":
    main()
