"""`ehtnn record`."""

import getpass
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click

from ehtnn.audio.label_folders import folder_name, write_recording
from ehtnn.cli.commands.inputs import input_options, open_input
from ehtnn.cli.recorder import SAMPLE_RATE, InputEnded, Recorder, Take
from ehtnn.cli.terminal import LevelMeter
from ehtnn.errors import EhtnnError
from ehtnn.text import printable
from ehtnn.tree import SILENCE, UNKNOWN

_ATTEMPTS, _PATIENCE_SECONDS = 5, 8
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
@click.option("--talk-seconds", type=_SECONDS, default=60, show_default=True, help="Of other speech.")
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
    """Record takes of LABELS, room sound and other speech, into a folder for `ehtnn train`.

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
        session = (_Session if source["file"] is None else _Playback)(recorder, meter, output, name)
        session.say(f"Recording {name} on {audio.name}. Ctrl-C stops, and keeps what is done.")
        if room_seconds:
            prompt = f"Do not speak for {room_seconds:g} s. The room's usual sounds are welcome."
            session.record(SILENCE, prompt, partial(recorder.room, room_seconds))
        session.say(
            "Say each command once, then pause. Vary your distance, speed and tone from take to take."
        )
        turns = [(x, f"[{take + 1}/{takes}] Say: {x}") for take, x in product(range(takes), labels)]
        # A file can be given again, so its takes wait until their number shows that none was missed.
        can_shift = len(labels) > 1 and source["file"] not in (None, "-")
        with session.all_or_nothing(len(turns)) if can_shift else nullcontext():
            for label, prompt in turns:
                session.record(label, prompt, session.next_take)
        if talk_seconds:
            prompt = f"Talk or read aloud for {talk_seconds:g} s, about anything but the commands."
            session.record(UNKNOWN, prompt, partial(recorder.speech, talk_seconds))
    if empty := [label for label in labels if session.refused[label] == takes]:
        raise EhtnnError(
            f"Every take of {empty[0]!r} was refused. Record it again, as the lines above advise."
        )
    refused = ", ".join(f"{count} of {label}" for label, count in session.refused.items())
    outcome = f"Done, without the takes that were refused: {printable(refused)}." if refused else "Done."
    click.echo(f"{outcome} Next: ehtnn train {shlex.quote(printable(str(output)))} -o my-run")


class _Session:
    """With somebody at the microphone, who is asked again for a take that is refused."""

    def __init__(self, recorder: Recorder, meter: LevelMeter, output: Path, speaker: str) -> None:
        self._recorder, self._meter, self._output, self._speaker = recorder, meter, output, speaker
        self._held: list[tuple[str, Take]] | None = None
        self.refused: Counter[str] = Counter()

    def say(self, text: str) -> None:
        self._meter.clear()
        click.echo(printable(text))

    def next_take(self) -> Take:
        return self._recorder.take(_PATIENCE_SECONDS)

    def record(self, label: str, prompt: str, attempt: Callable[[], Take]) -> None:
        for _ in range(_ATTEMPTS):
            self.say(prompt)
            if not (take := attempt()).fault:
                return self._keep(label, take)
            self.say(f"  {take.fault}")
        raise EhtnnError(f"{_ATTEMPTS} takes in a row failed. {take.fault} The earlier takes are kept.")

    @contextmanager
    def all_or_nothing(self, turns: int) -> Iterator[None]:
        held = self._held = []
        try:
            yield
        except InputEnded:
            raise EhtnnError(
                f"The input has {len(held) + self.refused.total()} takes, and {turns} were asked for. "
                "One that was missed would give the rest the wrong labels, so none is kept. "
                "Set --takes to the number of each label, and pause for a second between takes."
            ) from None
        self._held = None
        for label, take in held:
            self._keep(label, take)

    def _keep(self, label: str, take: Take) -> None:
        if self._held is None:
            write_recording(self._output, label, f"{self._speaker}_nohash", take.samples, SAMPLE_RATE)
        else:
            self._held.append((label, take))


class _Playback(_Session):
    """A recording goes on to the next label whatever we say, so a refused take keeps its turn."""

    def next_take(self) -> Take:
        while (take := self._recorder.take()).is_stray_noise:
            self.say(f"  Skipped a noise at {take.start:.1f} s.")
        return take

    def record(self, label: str, prompt: str, attempt: Callable[[], Take]) -> None:
        self.say(prompt)
        if (take := attempt()).fault:
            self.say(f"  Refused the take at {take.start:.1f} s. {take.fault}")
            self.refused[label] += 1
        else:
            self._keep(label, take)
