"""`ehtnn record`."""

import getpass
import re
import shlex
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import click

from ehtnn.audio.label_folders import folder_name
from ehtnn.audio.samples import Floats
from ehtnn.cli.commands.inputs import input_options, open_input
from ehtnn.cli.recorder import SAMPLE_RATE, Recorder, level_fault
from ehtnn.cli.takes import write_take
from ehtnn.cli.terminal import LevelMeter, printable
from ehtnn.errors import EhtnnError
from ehtnn.tree import SILENCE, UNKNOWN

_ATTEMPTS = 5
_LONGEST_NAME_BYTES = 200
_SECONDS = click.FloatRange(0, 3_600)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have none.
        return ""


@click.command()
@click.argument("labels", nargs=-1, required=True)
@click.option("-o", "--output", type=Path, required=True, help="The folder. Takes in it are kept.")
@click.option("--speaker", help="Who is speaking. The default is your user name.")
@click.option("--takes", type=click.IntRange(1, 1_000), default=15, show_default=True, help="Of each label.")
@click.option("--room-seconds", type=_SECONDS, default=20, show_default=True, help="Of the room's own sound.")
@click.option("--talk-seconds", type=_SECONDS, default=60, show_default=True, help="Of ordinary talk.")
@input_options
def record(
    labels: tuple[str, ...],
    output: Path,
    speaker: str | None,
    takes: int,
    room_seconds: float,
    talk_seconds: float,
    **source: Any,
) -> None:
    """Record takes of LABELS, room sound and ordinary talk, into a folder for `ehtnn train`.

    Quote a label of several words. Each take ends at a pause, so no key is pressed.
    """
    labels = tuple(dict.fromkeys(label.strip() for label in labels))
    if not all(
        0 < len(folder_name(label).encode(errors="replace")) <= _LONGEST_NAME_BYTES for label in labels
    ):
        raise click.UsageError(f"A label needs 1 to {_LONGEST_NAME_BYTES} characters.")
    # The speaker is what stands between the last underscore and _nohash_ in a file's name.
    name = re.sub(r"[\W_]+", "-", speaker or _user_name()).strip("-")[:40] or "speaker"
    output.mkdir(0o700, parents=True, exist_ok=True)
    with LevelMeter() as meter, open_input(SAMPLE_RATE, **source) as audio:
        recorder = Recorder(audio, lambda level: meter.show(level) if meter.is_due else None)

        def say(text: str) -> None:
            meter.clear()
            click.echo(printable(text))

        def keep(label: str, prompt: str, attempt: Callable[[], tuple[Floats, str | None]]) -> None:
            for _ in range(_ATTEMPTS):
                say(prompt)
                samples, fault = attempt()
                if not fault:
                    write_take(output, label, f"{name}_nohash", samples, SAMPLE_RATE)
                    return
                say(f"  {fault}")
            raise EhtnnError(f"{_ATTEMPTS} takes in a row failed. {fault} The earlier takes are kept.")

        say(f"Recording {name} on {audio.name}. Ctrl-C stops, and keeps what is done.")
        if room_seconds:
            prompt = f"Do not speak for {room_seconds:g} s. The room's usual sounds are welcome."
            keep(SILENCE, prompt, lambda: (recorder.stretch(room_seconds), None))
        say("Say each command once, then pause. Vary your distance, speed and tone from take to take.")
        for take, label in product(range(takes), labels):
            keep(label, f"[{take + 1}/{takes}] Say: {label}", recorder.take)
        if talk_seconds:
            prompt = f"Talk or read aloud for {talk_seconds:g} s, about anything but the commands."
            keep(UNKNOWN, prompt, lambda: (talk := recorder.stretch(talk_seconds), level_fault(talk)))
    click.echo(f"Done. Next: ehtnn train {shlex.quote(printable(str(output)))} -o my-run")
