"""`ehtnn classify`."""

import json
import os
import sys
from pathlib import Path

import click

from ehtnn.audio.finding import audio_files
from ehtnn.cli.commands.answers import answer_record
from ehtnn.cli.commands.options import engine_option, json_option, model_option
from ehtnn.cli.terminal import printable
from ehtnn.errors import AudioError
from ehtnn.model import load


@click.command()
@click.argument("files", nargs=-1, required=True, type=Path)
@model_option
@engine_option
@click.option("--top", type=click.IntRange(1), help="Also rank this many labels, which runs every node.")
@json_option
def classify(files: tuple[Path, ...], model: str, engine: str | None, top: int | None, as_json: bool) -> None:
    """Label audio files, or every audio file in a folder."""
    loaded = load(model, engine=engine)
    failed = False
    for given in files:
        found = audio_files(given) if os.path.isdir(given) else [given]
        for path in found or [given]:
            try:
                if not found:
                    raise AudioError(f"{path}: the folder holds no audio files.")
                heard = loaded.classify(path, top=top)
            except AudioError as error:
                click.echo(f"Error: {printable(str(error))}", err=True)
                failed = True
                continue
            if as_json:
                click.echo(json.dumps({"file": str(path), **answer_record(heard)}))
            else:
                doubt = f"\t({heard.doubt})" if heard.doubt else ""
                click.echo(f"{printable(str(path))}\t{printable(heard.label)}\t{heard.confidence:.3f}{doubt}")
                for label, chance in heard.top:
                    click.echo(f"\t{printable(label)}\t{chance:.3f}")
    if failed:
        sys.exit(1)
