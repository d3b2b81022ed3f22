"""`ehtnn train`, `ehtnn evaluate` and `ehtnn demo`."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import soundfile

import ehtnn
from ehtnn.cli import engine_option, format_event, json_option, model_option
from ehtnn.terminal import printable
from ehtnn_exporter.cli import overwrite_option
from ehtnn_exporter.environment import require_keras
from ehtnn_trainer import evaluation, pipeline, synthetic
from ehtnn_trainer.recipe import Recipe, read_recipe
from ehtnn_trainer.tree_cli import TREE_HELP, tree_setting

_DEMO_STEPS = 600
_DEMO_SCRIPT = ("eye", "you", ehtnn.UNKNOWN, "way", "wow", "ear")
_DEMO_VOICE = 1_000

data_argument = click.argument("data", nargs=-1, required=True, type=Path)


@click.command()
@data_argument
@click.option("-o", "--output", "run", type=Path, required=True, help="The run's folder.")
@click.option("--config", type=Path, help="A TOML recipe. The options below override it.")
@click.option("--tree", type=tree_setting, metavar="KIND", help=TREE_HELP)
@click.option("--alpha", type=float, help="Larger gives a flatter extensive tree. The default is 0.5.")
@click.option("--seed", type=int, help="The default is 0.")
@click.option("--steps", type=int, help="The default grows with the number of clips.")
@click.option("--from-scratch", is_flag=True, expose_value=False, help="Start from random weights.")
@overwrite_option
def train(data: tuple[Path, ...], run: Path, config: Path | None, overwrite: bool, **settings: Any) -> None:
    """Train on folders or tables of clips, and leave a bundle in RUN/model."""
    recipe = read_recipe(config) if config else Recipe()
    recipe = replace(recipe, **{name: value for name, value in settings.items() if value is not None})
    try:
        _print_result(pipeline.train(data, run, recipe, overwrite=overwrite))
    except KeyboardInterrupt:
        click.echo("Stopped. The same command resumes, and loses at most a minute of training.", err=True)
        raise


@click.command()
@data_argument
@model_option
@engine_option
@json_option
def evaluate(data: tuple[Path, ...], model: str, engine: str | None, as_json: bool) -> None:
    """Score a model on folders or tables of labelled clips."""
    result = evaluation.evaluate(ehtnn.load(model, engine=engine), data)
    if as_json:
        baseline = {key: value for key, value in asdict(result.baseline).items() if key != "classes"}
        extras = {"baseline": baseline, "skipped": result.skipped, "notes": result.notes}
        click.echo(json.dumps(asdict(result.scores) | extras))
    else:
        scores = result.scores
        click.echo(f"{result}\n\n{scores.clips} clips; calibration error {scores.calibration_error:.1%}.")
        _print_notes(result.notes)


@click.command()
@click.option("-o", "--output", type=Path, help="The default is a new folder here, named ehtnn-demo.")
def demo(output: Path | None) -> None:
    """Train on a small synthetic corpus, export, and stream a recording through the result."""
    require_keras("The demo")
    folder = output or next(path for path in map(_demo_folder, range(1, 10_000)) if not path.exists())
    if folder.exists() and any(folder.iterdir()):
        raise click.ClickException(f"{folder} is not empty. Choose another place.")
    click.echo(f"1. Making a lopsided corpus of synthetic words in {folder / 'data'}")
    synthetic.write_corpus(folder / "data", synthetic.DEMO_COUNTS)
    click.echo("2. Training a Huffman tree of CNNs, and exporting it in int8")
    result = pipeline.train(folder / "data", folder / "run", Recipe(steps=_DEMO_STEPS))
    _print_result(result)

    click.echo(f"\n3. Streaming a new synthetic voice that says: {', '.join(_DEMO_SCRIPT)}")
    samples = synthetic.recording(_DEMO_SCRIPT, synthetic.Voice.numbered(_DEMO_VOICE))
    soundfile.write(folder / "recording.wav", samples, synthetic.RATE)
    stream = ehtnn.load(result.bundle).stream(sample_rate=synthetic.RATE)
    for event in stream.feed(samples) + stream.flush():
        click.echo(format_event(event))

    bundle, sound = (shlex.quote(str(path)) for path in (result.bundle, folder / "recording.wav"))
    click.echo(
        "\nTry next:\n"
        f"  ehtnn inspect {bundle}\n"
        f"  ehtnn listen --model {bundle} --input {sound}\n"
        "  ehtnn listen                    # the shipped model: say yes, no, up, down, stop or go\n"
        "  ehtnn train MY_CLIPS -o my-run  # your own words, in a folder for each"
    )


def _demo_folder(attempt: int) -> Path:
    return Path("ehtnn-demo" if attempt == 1 else f"ehtnn-demo-{attempt}")


def _print_result(result: pipeline.Result) -> None:
    if result.held_out is not None:
        source = "held-out speakers" if result.by_speaker else "held-out takes"
        click.echo(
            f"\nThe bundle on {result.held_out.scores.clips} clips of {source}:\n\n{result.held_out}\n"
        )
    _print_notes(result.notes)
    click.echo(f"Wrote {result.bundle}")


def _print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}")
