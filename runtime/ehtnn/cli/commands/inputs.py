"""Where `listen` and `record` get their audio: a microphone, a file or standard input."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ehtnn.audio.files import open_audio
from ehtnn.audio.microphone import Block, Source, input_devices, open_microphone
from ehtnn.audio.samples import MAX_CHANNELS, MAX_RATE, MIN_RATE, Floats
from ehtnn.cli.commands.options import together
from ehtnn.errors import AudioError
from ehtnn.text import table

_RAW_RATE = 16_000

log = logging.getLogger("ehtnn")


def _list_devices(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if not wanted:
        return
    rows = [
        [f"{d.number} {d.name}{' (default)' * d.is_default}", d.channels, d.sample_rate]
        for d in input_devices()
    ]
    click.echo(table([["device", "channels", "hertz"], *rows]) if rows else "There is no input device.")
    context.exit()


input_options = together(
    click.option("--device", help="A microphone's number, or part of its name."),
    click.option(
        "--list-devices", is_flag=True, is_eager=True, expose_value=False, callback=_list_devices,
        help="List the microphones, and stop.",
    ),
    click.option("--channel", type=click.IntRange(1), help="From 1. The default is the most active."),
    click.option("--input", "file", metavar="FILE|-", help="A file; or WAV or raw PCM on standard input."),
    click.option("--rate", type=click.IntRange(MIN_RATE, MAX_RATE), help="Of raw PCM. The default is 16000."),
    click.option("--channels", type=click.IntRange(1, MAX_CHANNELS), help="Of raw PCM. The default is 1."),
)  # fmt: skip


@contextmanager
def open_input(
    wanted_rate: int,
    device: str | None,
    channel: int | None,
    file: str | None,
    rate: int | None,
    channels: int | None,
) -> Iterator[Source]:
    if file is None:
        if rate or channels:
            raise click.UsageError("--rate and --channels describe raw PCM, so they need --input.")
        with open_microphone(
            wanted_rate, int(device) if device and device.isdecimal() else device, channel
        ) as source:
            yield source
        return
    if device is not None:
        raise click.UsageError("Give --device or --input, not both.")
    if file == "-" and sys.stdin.isatty():
        raise click.UsageError(
            "--input - reads audio from a pipe, as in: arecord -r 16000 -f S16_LE | ehtnn ..."
        )
    raw = (rate or _RAW_RATE, channels or 1) if file == "-" or rate or channels else None
    with open_audio(0 if file == "-" else file, raw) as decoded:
        if decoded.is_raw and not rate:
            log.info(
                "The input has no header, so it is read as 16-bit PCM at %d Hz. --rate changes that.",
                _RAW_RATE,
            )
        yield Source(
            file, decoded.sample_rate, (Block(_one_channel(block, channel)) for block in decoded.blocks)
        )


def _one_channel(samples: Floats, channel: int | None) -> Floats:
    count = samples.shape[1] if samples.ndim == 2 else 1
    if channel and channel > count:
        raise AudioError(f"The input has channels 1 to {count}. Choose one.")
    return samples[:, channel - 1] if channel and count > 1 else samples
