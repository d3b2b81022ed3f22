"""The `ehtnn` command. The trainer and exporter add their sub-commands through entry points."""

import errno
import gc
import io
import logging
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from ehtnn.cli.terminal import native_logs_hidden
from ehtnn.errors import EhtnnError, nearest

_BUILT_IN = ("bench", "classify", "create", "inspect", "listen", "record", "serve")
# What `--help` lists. The summaries are here so that it imports none of the commands.
_SUMMARIES = {
    "Make a model": {
        "create": "Make a model from typed phrases, sentences or a few clips.",
        "record": "Record training clips with a microphone.",
        "check": "Count a corpus's clips and speakers, and list its faults.",
        "train": "Train a model on labelled clips.",
        "update": "Add clips or labels to a training run.",
        "export": "Export a run in another format or precision.",
        "build": "Download the encoder that a shipped model needs.",
        "tree": "Draw the trees for some class counts, with no training.",
        "pretrain": "Train the streaming trunk on transcribed speech.",
        "demo": "Make and try a model on synthetic audio.",
    },
    "Use it": {
        "listen": "Report events from a microphone, a file or a pipe.",
        "classify": "Label audio files.",
        "serve": "Serve wake words and sentences to Home Assistant.",
        "inspect": "Draw a model's tree, and say how it was made.",
    },
    "Measure it": {
        "evaluate": "Score a model on labelled clips, or as a stream.",
        "bench": "Time models on this machine.",
        "compare": "Train and score several systems on the same splits.",
        "sweep": "Time trees of different heights.",
    },
}
_INTERRUPTED = 130
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # So that loading the engine and the model is not interrupted.
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def _import_quickly(module: str) -> ModuleType:
    """Imports make no garbage to collect, and the runtime's small products gain nothing from BLAS threads."""
    if "numpy" in sys.modules:
        return import_module(module)
    chosen = os.environ.get(_BLAS_THREADS)
    os.environ[_BLAS_THREADS] = chosen or "1"
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        if chosen is None:
            del os.environ[_BLAS_THREADS]  # Programs that `listen` starts must not inherit it.


class _Commands(click.Group):
    """Scanning entry points slows start-up, so it waits for help or for a command that is not built in."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_BUILT_IN, *self._plugins().names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _BUILT_IN:
            return getattr(_import_quickly(f"ehtnn.cli.commands.{cmd_name}"), cmd_name)
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        return next((entry.load() for entry in self._plugins().select(name=cmd_name)), None)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        installed = self.list_commands(ctx)
        others = {
            name: command.get_short_help_str(sys.maxsize)
            for name in installed
            if not any(name in group for group in _SUMMARIES.values())
            and (command := self.get_command(ctx, name))
        }
        for title, summaries in (_SUMMARIES | {"Other commands": others}).items():
            if rows := [(name, summary) for name, summary in summaries.items() if name in installed]:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _BUILT_IN and args[0] not in (names := self.list_commands(ctx)):
            ctx.fail(f"There is no command {args[0]!r}. {nearest(args[0], names)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with native_logs_hidden():
            handler = logging.StreamHandler()
            logger = logging.getLogger("ehtnn")
            logger.setLevel(logging.INFO)
            logger.handlers, logger.propagate = [handler], False
            try:
                return super().invoke(ctx)
            except EhtnnError as error:
                raise click.ClickException(str(error)) from error
            except KeyboardInterrupt:
                ctx.exit(_INTERRUPTED)
            except BrokenPipeError:
                raise  # click ends quietly on this one.
            except OSError as error:
                message = (
                    f"{error.filename}: {error.strerror}."
                    if error.filename
                    else f"{error.strerror or error}."
                )
                cure = " Free some room, and run it again." if error.errno in _DISK_FULL else ""
                raise click.ClickException(message + cure) from error
            except MemoryError as error:
                raise click.ClickException(
                    "Memory ran out. Close other programs, or use less data."
                ) from error
            finally:
                logger.handlers, logger.propagate = [], True

    @staticmethod
    def _plugins() -> Any:
        from importlib.metadata import entry_points

        return entry_points(group="ehtnn.commands")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ehtnn")
def main() -> None:
    """Make and run small offline classifiers of wake words, commands and sounds."""
