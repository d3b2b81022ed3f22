"""`ehtnn check`, `ehtnn train`, `ehtnn update` and `ehtnn evaluate`."""

import json
import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import ehtnn
from ehtnn.cli.commands.options import engine_option, json_option, model_option
from ehtnn.text import printable
from ehtnn_exporter.cli import overwrite_option
from ehtnn_trainer.cli import options
from ehtnn_trainer.data.checking import check_data
from ehtnn_trainer.evaluation import clips as evaluation
from ehtnn_trainer.evaluation.report.destination import check_report_destination
from ehtnn_trainer.evaluation.streams import StreamEvaluation, evaluate_stream
from ehtnn_trainer.runs import pipeline, updating
from ehtnn_trainer.runs.advice import changes_table, false_accepts_table

_CLOSING_NOTES = 2
_NOT_SETTINGS = ("negatives", "noise", "unlabelled", "overwrite", "with_audio")


@click.command()
@options.data_argument
@click.option("-o", "--output", "run", type=Path, required=True, help="The run's folder.")
@options.recipe_options
@options.tree_options
@click.option("--seed", type=int, help="The default is 0.")
@click.option("--trunk", metavar="FOLDER", help="One from `ehtnn pretrain`, in place of the shipped trunk.")
@click.option(
    "--false-accepts",
    "false_accepts_an_hour",
    type=float,
    help="An hour of continuous speech, for all the labels together. The default is 1.",
)
@click.option("--steps", type=int, help="For the small CNN. The default grows with the number of clips.")
@click.option(
    "--from-scratch", is_flag=True, default=None, help="Use no pretrained weights or built-in negatives."
)
@options.encoder_option
@options.teacher_options
@options.background_options
@options.audio_option
@overwrite_option
def train(data: tuple[Path, ...], run: Path, **settings: Any) -> None:
    """Train on folders or tables of clips, and leave a bundle in RUN/model."""
    arguments = {name: settings.pop(name) for name in _NOT_SETTINGS}
    _run_training(lambda: pipeline.train(data, run, options.given_recipe(**settings), **arguments))


@click.command()
@click.argument("run", type=Path)
@click.argument("data", nargs=-1, type=Path)
@click.option("-o", "--output", type=Path, required=True, help="The new run's folder.")
@options.set_option
@options.tree_options
@click.option("--seed", type=int, help="The default is the run's.")
@options.teacher_options
@options.background_options
@options.audio_option
@overwrite_option
def update(run: Path, data: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Bring a run up to date with new clips or labels.

    It reads the run's own data as that is now, and any further DATA.
    """
    arguments = {name: settings.pop(name) for name in _NOT_SETTINGS}
    _run_training(lambda: updating.update(run, output, data, options.given_settings(**settings), **arguments))


@click.command()
@options.data_argument
@model_option
@engine_option
@options.column_options
@click.option("--stream", is_flag=True, help="Score what `listen` reports, in six simulated scenes.")
@options.background_options
@click.option(
    "--speech", type=Path, multiple=True, help="The scenes' other talkers. The default is --negatives."
)
@click.option(
    "--snr",
    nargs=2,
    type=click.FloatRange(-20, 100),
    metavar="LOW HIGH",
    help="Of the noise scene. The default is 10 dB.",
)
@click.option("--gain", type=click.FloatRange(-100, 20), metavar="DB", help="Makes the whole stream louder.")
@click.option("--report", type=Path, metavar="FILE.html", help="Also write a page of the results.")
@options.audio_option
@click.option("--overwrite", is_flag=True, help="Replace a report that is already there.")
@json_option
def evaluate(
    data: tuple[Path, ...],
    model: str,
    engine: str | None,
    columns: tuple[str, ...],
    report: Path | None,
    with_audio: bool,
    overwrite: bool,
    as_json: bool,
    stream: bool,
    **of_stream: Any,
) -> None:
    """Score a model on folders or tables of labelled clips."""
    names = {name: of_stream.pop(name) for name in ("path_column", "speaker_column")}
    given = {
        {"snr": "snr_db", "gain": "gain_db"}.get(k, k): v for k, v in of_stream.items() if v not in (None, ())
    }
    if given and not stream:
        raise click.UsageError("--negatives, --noise, --speech, --snr and --gain need --stream.")
    if with_audio and (stream or not report):
        raise click.UsageError("--with-audio is for a report of clips. Give --report, and not --stream.")
    if report:
        check_report_destination(report, overwrite)
    loaded = ehtnn.load(model, engine=engine)
    result: StreamEvaluation | evaluation.Evaluation
    if stream:
        result, footer = evaluate_stream(loaded, data, columns=columns, **given, **names), ""
    else:
        result = evaluation.evaluate(loaded, data, columns, **names)
        footer = f"\n\n{result.scores.clips} clips; calibration error {result.scores.calibration_error:.1%}."
    if as_json:
        click.echo(json.dumps(result.as_json()))
    else:
        click.echo(f"{result}{footer}")
        options.print_notes(result.notes)
    if report:
        from ehtnn_trainer.evaluation.report.page import write_model_report, write_stream_report

        title = f"{'/'.join(Path(model).parts[-2:])}, on {', '.join(path.resolve().name for path in data)}"
        report.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(result, StreamEvaluation):
            write_stream_report(report, title, result)
        else:
            write_model_report(report, title, loaded, result, result.notes, with_audio)
        click.echo(f"Wrote {report}", err=as_json)
    elif not as_json and not stream:
        click.echo(
            "For a page with the tree, the confusions and the worst mistakes, add --report report.html."
        )


@click.command()
@options.data_argument
@options.recipe_options
@json_option
def check(data: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Count the clips, speakers and minutes in DATA, and list what is wrong with them. It changes nothing."""
    findings = check_data(data, options.given_recipe(**settings))
    click.echo(json.dumps(asdict(findings)) if as_json else findings)
    if not as_json:
        options.print_notes(findings.notes)


def _run_training(work: Callable[[], pipeline.Result]) -> None:
    try:
        result = work()
    except KeyboardInterrupt:
        click.echo("Stopped. The same command resumes from the last checkpoint.", err=True)
        raise
    print_result(result)
    click.echo(f"Try next: ehtnn listen --model {printable(shlex.quote(str(result.bundle)))}")


def print_result(result: pipeline.Result) -> None:
    """Notes on the data were logged before training began."""
    if result.held_out is not None:
        source = "held-out speakers" if result.by_speaker else "held-out recordings"
        click.echo(f"\nThe model on {result.held_out.scores.clips} clips of {source}:\n\n{result.held_out}\n")
    if result.changes:
        click.echo(f"{changes_table(result.changes)}\n")
    if result.false_accepts_an_hour:
        click.echo(f"{false_accepts_table(result.false_accepts_an_hour)}\n")
    options.print_notes(result.advice[:_CLOSING_NOTES])
    refitted = ", trained again with the held-out clips too" * result.refitted
    click.echo(printable(f"Wrote {result.bundle}{refitted}, and a report in {result.report}"))
