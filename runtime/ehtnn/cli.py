"""The `ehtnn` command. The trainer and exporter add their sub-commands through entry points."""

import io
import json
import logging
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from ehtnn.bundle import DEFAULT_MODEL, open_bundle
from ehtnn.describe import describe_bundle
from ehtnn.engines import ENGINES
from ehtnn.errors import AudioError, EhtnnError
from ehtnn.files import audio_files, open_audio
from ehtnn.manifest_json import dump_manifest
from ehtnn.model import Model, load
from ehtnn.stream import Event
from ehtnn.terminal import native_logs_hidden, printable

_INTERRUPTED = 130


class _Commands(click.Group):
    """Scanning entry points slows start-up, so it waits for help or for a command that is not built in."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._plugins().names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        return next((entry.load() for entry in self._plugins().select(name=cmd_name)), None)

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
                message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
                raise click.ClickException(message) from error
            finally:
                logger.handlers, logger.propagate = [], True

    @staticmethod
    def _plugins() -> Any:
        from importlib.metadata import entry_points

        return entry_points(group="ehtnn.commands")


model_option = click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help="A bundle's path, or a shipped model's name."
)
engine_option = click.option(
    "--engine", type=click.Choice(list(ENGINES)), help="The default is the first that is installed."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ehtnn")
def main() -> None:
    """Train and run small offline audio classifiers, built as Huffman trees of CNNs."""


@main.command()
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
        for path in (audio_files(given) if given.is_dir() else []) or [given]:
            try:
                if path.is_dir():
                    raise AudioError(f"{path}: the folder holds no audio files.")
                heard = loaded.classify(path, top=top or 0)
            except AudioError as error:
                click.echo(f"Error: {printable(str(error))}", err=True)
                failed = True
                continue
            if as_json:
                record = {
                    "file": str(path),
                    "label": heard.label,
                    "confidence": heard.confidence,
                    "path": heard.path,
                }
                if len(heard.columns) > 1:
                    record["columns"] = heard.columns
                if top:
                    record["top"] = [{"label": label, "confidence": chance} for label, chance in heard.top]
                click.echo(json.dumps(record))
            else:
                click.echo(f"{printable(str(path))}\t{printable(heard.label)}\t{heard.confidence:.3f}")
                for label, chance in heard.top:
                    click.echo(f"\t{printable(label)}\t{chance:.3f}")
    if failed:
        sys.exit(1)


@main.command()
@model_option
@engine_option
@click.option("--device", help="A microphone's number, or part of its name.")
@click.option("--input", "source", metavar="FILE|-", help="Stream a file, or a WAV on standard input.")
@click.option("--min-confidence", type=click.FloatRange(0, 1), help="The default is stored in the model.")
@json_option
def listen(
    model: str,
    engine: str | None,
    device: str | None,
    source: str | None,
    min_confidence: float | None,
    as_json: bool,
) -> None:
    """Report what is said into a microphone, until Ctrl-C."""
    if device is not None and source is not None:
        raise click.UsageError("Give --device or --input, not both.")
    loaded = load(model, engine=engine)
    if source is None:
        events = _microphone_events(loaded, device, min_confidence)
    else:
        events = _recording_events(loaded, source, min_confidence)
    with closing(events):
        for event in events:
            record = {key: value for key, value in vars(event).items() if key != "columns" or len(value) > 1}
            click.echo(json.dumps(record) if as_json else format_event(event))


def format_event(event: Event) -> str:
    return f"{event.start:8.2f} s  {printable(event.label)}  ({event.confidence:.0%})"


def _microphone_events(
    model: Model, device: str | None, min_confidence: float | None
) -> Generator[Event, None, None]:
    chosen = int(device) if device and device.isdecimal() else device
    with model.listen(device=chosen, min_confidence=min_confidence) as events:
        click.echo(f"Listening on {events.device_name}. Ctrl-C stops.", err=True)
        yield from events


def _recording_events(
    model: Model, source: str, min_confidence: float | None
) -> Generator[Event, None, None]:
    with open_audio(0 if source == "-" else source) as decoded:
        stream = model.stream(sample_rate=decoded.sample_rate, min_confidence=min_confidence)
        for block in decoded.blocks:
            yield from stream.feed(block)
        yield from stream.flush()


@main.command()
@click.argument("bundle", required=False)
@model_option
@click.option("--json", "as_json", is_flag=True, help="Print the manifest on one line.")
def inspect(bundle: str | None, model: str, as_json: bool) -> None:
    """Draw a model's tree, and say how it was made."""
    with open_bundle(bundle or model) as opened:
        files = {name: opened.stage_files(name) for name in opened.manifest.formats}
    if as_json:
        click.echo(json.dumps(json.loads(dump_manifest(opened.manifest))))
    else:
        click.echo(describe_bundle(opened.manifest, files))
