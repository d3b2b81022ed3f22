"""How often the `accents` model takes audio for speech. That test needs no encoder, so none is built."""

from pathlib import Path
from statistics import fmean

import click
import numpy as np

from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.bundle.manifest_json import parse_manifest
from ehtnn.bundle.reader import MANIFEST_NAME, shipped_models
from ehtnn.inference.engines import Runner
from ehtnn.model import Model
from ehtnn.text import table

_LONGEST_CLIP_SECONDS, _EXCERPT_SECONDS = 30, 5


def _no_stage(name: str) -> Runner:
    raise AssertionError(f"The test for speech ran stage {name}.")


@click.command()
@click.argument("folders", nargs=-1, required=True, type=Path)
@click.option("--every", default=1, show_default=True, help="Use only every so many files.")
def main(folders: tuple[Path, ...], every: int) -> None:
    """A file of over 30 s counts whole, and also as excerpts of 5 s."""
    model = Model(parse_manifest((shipped_models()["accents"] / MANIFEST_NAME).read_bytes()), _no_stage, "")
    rate, rows = model.sample_rate, []
    for folder in folders:
        passed = []
        for file in audio_files(folder)[::every]:
            clips = [samples := read_audio(file, rate)]
            if len(samples) > _LONGEST_CLIP_SECONDS * rate:
                clips += np.array_split(samples, len(samples) // (_EXCERPT_SECONDS * rate))
            passed += [model.speech_length(clip) > 0 for clip in clips]
        rows.append([str(folder), len(passed), sum(passed), f"{fmean(passed):.1%}"])
    click.echo(table([["folder", "clips", "get an accent", "share"], *rows]))


if __name__ == "__main__":
    main()
