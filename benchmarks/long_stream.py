"""Memory and time stamps over a day of audio, fed faster than real time. It needs Linux."""

import os
import time
from itertools import cycle
from pathlib import Path

import click
import numpy as np

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files

RATE = 16_000
_CHUNK_BYTES = 2 * 1_280


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _spread(files: list[Path]) -> list[Path]:
    return files[:: max(1, len(files) // 50)]


@click.command()
@click.argument("folders", nargs=-1, required=True, type=Path)
@click.option("--hours", default=24, show_default=True)
def main(folders: tuple[Path, ...], hours: int) -> None:
    """Feed one stream a loop of about 50 files from each of FOLDERS, in chunks of 80 ms."""
    files = [file for folder in folders for file in _spread(audio_files(folder))]
    pcm = (
        (np.concatenate([np.pad(read_audio(file, RATE), RATE) for file in files]) * 20_000)
        .astype("<i2")
        .tobytes()
    )
    chunks = cycle([pcm[at : at + _CHUNK_BYTES] for at in range(0, len(pcm) - _CHUNK_BYTES, _CHUNK_BYTES)])
    stream, events, last, memory, began = ehtnn.load().stream(), 0, 0.0, [], time.process_time()
    for _ in range(hours):
        for _ in range(3_600 * 2 * RATE // _CHUNK_BYTES):
            for event in stream.feed(next(chunks)):
                events, last = events + 1, event.end
        memory.append(resident_megabytes())
    click.echo(
        f"Resident after the first hour: {memory[0]:.2f} MB; the most later: {max(memory):.2f} MB.\n"
        f"{events} events, the last at {last / 3_600:.3f} hours.\n"
        f"{(time.process_time() - began) / hours / 3.6:.2f} ms of CPU a second of audio."
    )


if __name__ == "__main__":
    main()
