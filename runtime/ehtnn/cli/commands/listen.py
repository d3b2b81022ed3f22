"""`ehtnn listen`."""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ehtnn.cli.actions import Actions, EventSaver
from ehtnn.cli.commands.inputs import input_options, open_input
from ehtnn.cli.commands.json_output import event_record
from ehtnn.cli.commands.options import engine_option, json_option, model_option
from ehtnn.cli.commands.sensitivity import sensitivity_option
from ehtnn.cli.terminal import LevelMeter
from ehtnn.model import load
from ehtnn.streaming.detector import DEFAULT_WAKE_SECONDS
from ehtnn.streaming.events import Event
from ehtnn.streaming.listener import Listener
from ehtnn.text import printable
from ehtnn.tree import UNKNOWN


@click.command()
@model_option
@engine_option
@input_options
@sensitivity_option
@click.option(
    "--wake", metavar="LABEL", multiple=True, help="Count others only for a while after one of these."
)
@click.option(
    "--wake-seconds", type=click.FloatRange(0, min_open=True), default=DEFAULT_WAKE_SECONDS, show_default=True
)
@click.option("--report-unknown", is_flag=True, help="Report speech after a wake word that matched nothing.")
@click.option("--run", metavar="LABEL=PROGRAM", multiple=True, help="Start a program, with no shell.")
@click.option("--endings", is_flag=True, help="Report each sound again when it ends, with its duration.")
@click.option("--run-at-end", metavar="LABEL=PROGRAM", multiple=True, help="Start one when a sound ends.")
@click.option("--save", type=Path, metavar="FOLDER", help="Keep each event's audio, as `train` reads it.")
@click.option(
    "--save-megabytes", type=click.FloatRange(0, 1e9), default=100, show_default=True, help="Its cap."
)
@json_option
def listen(
    model: str,
    engine: str | None,
    sensitivity: dict[str, float],
    wake: tuple[str, ...],
    wake_seconds: float,
    report_unknown: bool,
    run: tuple[str, ...],
    endings: bool,
    run_at_end: tuple[str, ...],
    save: Path | None,
    save_megabytes: float,
    as_json: bool,
    **source: Any,
) -> None:
    """Report the words or sounds at a microphone, until Ctrl-C."""
    loaded, is_live = load(model, engine=engine), source["file"] is None
    if (endings := endings or bool(run_at_end)) and not loaded.manifest.mode.has_duration:
        raise click.UsageError("Only sounds have endings, and this model listens for speech.")
    listener = Listener(
        open_input(loaded.sample_rate, **source),
        lambda rate: loaded.stream(
            sample_rate=rate,
            sensitivity=sensitivity,
            wake=wake or None,
            wake_seconds=wake_seconds,
            report_unknown=report_unknown,
            endings=endings,
        ),
    )
    handlers: list[Callable[[Event], None]] = []
    if save:
        handlers.append(EventSaver(save, round(save_megabytes * 1e6), loaded.sample_rate))

    def spelling_of(label: str) -> str:
        return label if report_unknown and label == UNKNOWN else loaded.manifest.spelling_of(label)

    with ExitStack() as stack:
        handlers.append(stack.enter_context(Actions(run, spelling_of)))
        at_end = stack.enter_context(Actions(run_at_end, spelling_of))
        meter = stack.enter_context(LevelMeter(shown=is_live or source["file"] == "-"))
        stack.enter_context(listener)
        if is_live:
            click.echo(f"Listening on {printable(listener.device_name)}. Ctrl-C stops.", err=True)
        while not listener.closed:
            for event in listener.poll():
                meter.clear()
                click.echo(_line(event, as_json))
                for handle in [at_end] if event.ended else handlers:
                    handle(event)
            if meter.is_due:
                meter.show(listener.level_db)


def _line(event: Event, as_json: bool) -> str:
    if not as_json:
        return format_event(event) + (f"  {printable(' > '.join(event.path))}" if sys.stdout.isatty() else "")
    return json.dumps(event_record(event))


def format_event(event: Event) -> str:
    if event.ended:
        return printable(f"{event.end:8.2f} s  {event.label}  ended after {event.duration:.1f} s")
    doubt = f", {event.doubt}" if event.doubt else ""
    line = f"{event.start:8.2f} s  {event.label}  ({event.confidence:.0%}{doubt})"
    line += f'  "{event.text}"' if event.text else ""
    others = ", ".join(f"{label} {chance:.0%}" for label, chance in event.top if label != event.label)
    return printable(f"{line}  or {others}" if others else line)
