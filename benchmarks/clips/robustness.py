"""How often a clip keeps its label when it is quieter, offset, noisier or in another form."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import click
import numpy as np

import ehtnn
from benchmarks.common.audio import RATE, as_pcm
from ehtnn.audio.samples import Floats, Samples, convert
from ehtnn.inference.vad import speech_span
from ehtnn.text import table
from ehtnn_trainer.evaluation.scored_clips import Readable

_random = np.random.default_rng(0)


def _with_hiss(samples: Floats, snr_db: float) -> Floats:
    start, end = speech_span(samples, RATE)
    return samples + _random.standard_normal(len(samples), np.float32) * samples[start:end].std() / 10 ** (
        snr_db / 20
    )


CHANGES: dict[str, Callable[[Floats], tuple[Samples, int]]] = {
    "as it is": lambda x: (x, RATE),
    "30 dB quieter": lambda x: (x / 31.6, RATE),
    "30 dB quieter, in 16 bits": lambda x: (as_pcm(x / 31.6), RATE),
    "a DC offset of 0.1": lambda x: (x + 0.1, RATE),
    "white hiss 30 dB below the speech": lambda x: (_with_hiss(x, 30), RATE),
    "white hiss 20 dB below the speech": lambda x: (_with_hiss(x, 20), RATE),
    "at 48 kHz": lambda x: (convert(x, RATE, 48_000), 48_000),
    "at 8 kHz": lambda x: (convert(x, RATE, 8_000), 8_000),
    "inside 13 s of silence": lambda x: (np.pad(x, (7 * RATE, 5 * RATE)), RATE),
}


@click.command()
@click.argument("data", type=Path)
@click.option("--model", "name", default="commands")
def main(data: Path, name: str) -> None:
    model = ehtnn.load(name)
    clips = [(clip.label, x) for clip, x in Readable(model, data, None) if clip.label != ehtnn.SILENCE]
    predicted = {
        change: [model.classify(x, sample_rate=rate).label for x, rate in (apply(x) for _, x in clips)]
        for change, apply in CHANGES.items()
    }
    targets = predicted["as it is"], [label for label, _ in clips]
    rows = [
        [change, *(f"{fmean(map(str.__eq__, labels, wanted)):.1%}" for wanted in targets)]
        for change, labels in predicted.items()
    ]
    click.echo(table([[f"{len(clips)} spoken clips", "same label", "accuracy"], *rows]))


if __name__ == "__main__":
    main()
