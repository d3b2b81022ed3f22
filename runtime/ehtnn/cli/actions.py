"""What `listen` does with an event: `--run` starts a program, and `--save` keeps the audio."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from ehtnn.audio.label_folders import write_recording
from ehtnn.errors import UsageError
from ehtnn.streaming.events import Event
from ehtnn.text import printable

_MOST_RUNNING = 16
_HEADER_BYTES = 44
_SHELL_WORDS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>&1"}

log = logging.getLogger(__name__)


class Actions:
    """Starts programs, with no shell and without waiting, by rules such as "on=lamp --bright".

    The event reaches a program only through its environment.
    """

    def __init__(self, rules: Sequence[str], spelling_of: Callable[[str], str]) -> None:
        self._rules = [_parse(rule, spelling_of) for rule in rules]
        self._running: list[list[subprocess.Popen[bytes]]] = [[] for _ in rules]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        """When a recording ends, its programs are waited for. After Ctrl-C they are not."""
        for processes in self._running if error_type is None else ():
            for process in processes:
                process.wait()
                _has_ended(process)

    def __call__(self, event: Event) -> None:
        for (label, command), running in zip(self._rules, self._running, strict=True):
            running[:] = [process for process in running if not _has_ended(process)]
            if label != event.label:
                continue
            if len(running) >= _MOST_RUNNING:
                log.warning(
                    "%s is running %d times already, so it was not started.", command[0], len(running)
                )
                continue
            facts = {
                f"EHTNN_{name.upper()}": str(getattr(event, name))
                for name in ("label", "confidence", "start", "duration")
            }
            try:
                # Its output goes to standard error, so that standard output holds only events.
                streams = subprocess.DEVNULL, sys.stderr, sys.stderr
                running.append(subprocess.Popen(command, -1, None, *streams, env=os.environ | facts))
            except (OSError, ValueError) as error:
                log.warning("%s could not be started: %s", command[0], printable(str(error)))


def _has_ended(process: "subprocess.Popen[bytes]") -> bool:
    if status := process.poll():
        log.warning("%s ended with status %d.", process.args[0], status)  # type: ignore[index]
    return status is not None


def _parse(rule: str, spelling_of: Callable[[str], str]) -> tuple[str, list[str]]:
    cut = rule.find("=", 1)
    for place in (index for index, character in enumerate(rule) if character == "="):
        with suppress(UsageError):  # A label can hold that sign too.
            cut = place if spelling_of(rule[:place].strip()) else cut
    try:
        command = shlex.split(rule[cut + 1 :].replace("\\", "\\\\") if os.name == "nt" else rule[cut + 1 :])
    except ValueError as error:
        raise UsageError(f"The rule {rule!r} has a quote that is not closed.") from error
    if cut < 0 or not command:
        raise UsageError(f'The rule {rule!r} needs a label and a program, such as "on=./lamp.sh on".')
    if found := _SHELL_WORDS.intersection(command):
        raise UsageError(f"No shell runs the program, so {min(found)} would do nothing. Put it in a script.")
    program = os.path.expanduser(command[0])
    if not shutil.which(program):
        raise UsageError(
            f"{command[0]!r} is missing or not executable. Give its path, and run chmod +x on it."
        )
    return spelling_of(rule[:cut].strip()), [program, *command[1:]]


class EventSaver:
    """It stops when the folder reaches its cap, and never deletes anything."""

    def __init__(self, root: Path, most_bytes: int, sample_rate: int) -> None:
        root.mkdir(0o700, parents=True, exist_ok=True)
        self._root, self._rate, self._stopped = root, sample_rate, False
        self._room = most_bytes - sum(path.stat().st_size for path in root.rglob("*") if path.is_file())

    def __call__(self, event: Event) -> None:
        if self._stopped:
            return
        self._room -= _HEADER_BYTES + 2 * len(event.samples)
        try:
            if self._room < 0:
                raise OSError("it has reached its cap")
            write_recording(
                self._root, event.label, time.strftime("%Y-%m-%d-%H%M%S"), event.samples, self._rate
            )
        except OSError as error:  # A full disk must not stop the listening.
            log.warning("No more audio is saved in %s: %s.", self._root, error.strerror or error)
            self._stopped = True
