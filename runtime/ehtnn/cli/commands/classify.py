"""`ehtnn classify`."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ehtnn.audio.finding import audio_files
from ehtnn.cli.commands.json_output import event_record, result_record
from ehtnn.cli.commands.options import engine_option, json_option, model_option
from ehtnn.errors import AudioError
from ehtnn.inference.router import Prediction
from ehtnn.model import load
from ehtnn.text import printable

if TYPE_CHECKING:
    from ehtnn.streaming.events import Event


@click.command()
@click.argument("files", nargs=-1, required=True, type=Path)
@model_option
@engine_option
@click.option("--top", type=click.IntRange(1), help="Also rank this many labels, which runs every node.")
@click.option("--timeline", is_flag=True, help="List every event, with its start and end in seconds.")
@click.option("--audacity", is_flag=True, help="Print one file's timeline as an Audacity label file.")
@click.option("--sensitivity", type=click.FloatRange(0, 1), help="For a timeline, as for `listen`.")
@json_option
def classify(
    files: tuple[Path, ...],
    model: str,
    engine: str | None,
    top: int | None,
    timeline: bool,
    audacity: bool,
    sensitivity: float | None,
    as_json: bool,
) -> None:
    """Label audio files, or every audio file in a folder."""
    if audacity and (as_json or len(files) > 1 or os.path.isdir(files[0])):
        raise click.UsageError("--audacity prints the label file of one recording. Give one, and no --json.")
    if (timeline := timeline or audacity) and top:
        raise click.UsageError("--top ranks the labels of a whole file, so a timeline cannot have it.")
    if sensitivity is not None and not timeline:
        raise click.UsageError("--sensitivity is for a timeline. Add --timeline.")
    loaded = load(model, engine=engine)

    def lines(path: Path) -> Iterable[str]:
        if not timeline:
            return _clip_lines(path, loaded.classify(path, top=top), as_json)
        events = loaded.timeline(path, sensitivity={} if sensitivity is None else sensitivity)
        if audacity:
            return [f"{event.start:.6f}\t{event.end:.6f}\t{printable(event.label)}" for event in events]
        return [_event_line(path, event, as_json) for event in events]

    failed = False
    for given in files:
        found = audio_files(given) if os.path.isdir(given) else [given]
        for path in found or [given]:
            try:
                if not found:
                    raise AudioError(f"{path}: the folder holds no audio files.")
                for line in lines(path):
                    click.echo(line.encode() if audacity else line)  # Audacity reads UTF-8 in any locale.
            except AudioError as error:
                click.echo(f"Error: {printable(str(error))}", err=True)
                failed = True
    if failed:
        sys.exit(1)


def _clip_lines(path: Path, prediction: Prediction, as_json: bool) -> list[str]:
    count = len(prediction.events)
    if as_json:
        events = {"events": [*map(event_record, prediction.events)]} if count else {}
        return [json.dumps({"file": str(path), **result_record(prediction), **events})]
    remarks = [prediction.doubt, count and f"one of several: --timeline lists {count} events"]
    first = [printable(str(path)), printable(prediction.label), f"{prediction.confidence:.3f}"]
    return [
        "\t".join([*first, *(f"({remark})" for remark in remarks if remark)]),
        *(f"\t{printable(label)}\t{chance:.3f}" for label, chance in prediction.top),
    ]


def _event_line(path: Path, event: "Event", as_json: bool) -> str:
    if as_json:
        return json.dumps({"file": str(path), **event_record(event)})
    cells = [str(path), f"{event.start:.2f}", f"{event.end:.2f}", event.label, f"{event.confidence:.3f}"]
    return "\t".join(map(printable, [*cells, *filter(None, [event.text])]))
