"""ehtnn's own features through the command line, Python and the server, on small and large inputs.

It needs Linux and the `wyoming` extra, and with --train-data the `train` extra.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import click
import numpy as np
import soundfile

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats, convert
from ehtnn.bench.measure import pcm_chunks
from ehtnn.cli.terminal import table
from processes import EHTNN, cost

RATE = 16_000
# One BLAS thread, as the command has. More would spin, and flatter us.
_BARE = [
    "env",
    "OPENBLAS_NUM_THREADS=1",
    sys.executable,
    "-c",
    "import numpy, soundfile, ai_edge_litert.interpreter",
]
_STREAM_SECONDS, _CLIENT_SECONDS, _START_UPS = 300, 60, 15

Row = list[str]


def _cost(command: Sequence[object]) -> Sequence[float]:
    return cost(command)[:3]


def _row(name: str, used: Sequence[float]) -> Row:
    return [name, *(f"{x:.3g}" if x < 100 else f"{x:.0f}" for x in used)]


def _command_line(clips: Sequence[Floats], talk: Floats, folder: Path) -> Iterator[Row]:
    for index, samples in enumerate(islice(cycle(clips), 10_000)):
        (part := folder / "clips" / str(index // 1_000)).mkdir(parents=True, exist_ok=True)
        soundfile.write(part / f"{index}.wav", samples, RATE)
    one: dict[str, Sequence[object]] = {
        "Python, importing NumPy, soundfile and LiteRT": _BARE,
        "classify, one file": [*EHTNN, "classify", folder / "clips/0/0.wav"],
    }
    turns = [[_cost(command) for command in one.values()] for _ in range(_START_UPS)]
    yield from map(_row, one, np.median(turns, axis=0).tolist())
    yield _row("classify, 1,000 files", _cost([*EHTNN, "classify", folder / "clips/0"]))
    yield _row("classify, 10,000 files", _cost([*EHTNN, "classify", folder / "clips"]))
    for rate, minutes in ((RATE, 6), (RATE, 60), (48_000, 6), (48_000, 60)):
        soundfile.write(
            long := folder / "long.wav", np.resize(convert(talk, RATE, rate), minutes * 60 * rate), rate
        )
        yield _row(f"classify, {minutes} minutes at {rate} Hz", _cost([*EHTNN, "classify", long]))
        yield _row(
            f"listen --input, {minutes} minutes at {rate} Hz", _cost([*EHTNN, "listen", "--input", long])
        )


def _python(clips: Sequence[Floats], talk: Floats) -> Iterator[Row]:
    model = ehtnn.load()
    for rate in (RATE, 48_000):
        times = []
        for samples in [convert(clip, RATE, rate) for clip in clips]:
            began = time.thread_time()
            model.classify(samples, sample_rate=rate)
            times.append(time.thread_time() - began)
        yield [f"classify, one clip at {rate} Hz", f"{1e6 * median(times):,.0f}"]
        for milliseconds in (10, 80, 500):
            chunks, stream = (
                pcm_chunks(convert(talk, RATE, rate), rate * milliseconds // 1_000),
                model.stream(sample_rate=rate),
            )
            began = time.thread_time()
            for chunk in chunks:
                stream.feed(chunk)
            cpu = (time.thread_time() - began) * RATE / len(talk)
            yield [f"stream, {milliseconds} ms chunks at {rate} Hz", f"{1e6 * cpu:,.0f}"]


def _server(talk: Floats, folder: Path) -> Iterator[Row]:
    from wyoming.audio import AudioChunk, AudioStart, AudioStop
    from wyoming.client import AsyncUnixClient
    from wyoming.ping import Ping, Pong

    socket, chunks = folder / "server.sock", pcm_chunks(talk[: _CLIENT_SECONDS * RATE], 1_280)

    async def client() -> None:
        async with AsyncUnixClient(socket) as connection:
            sound = (AudioChunk(RATE, 2, 1, chunk).event() for chunk in chunks)
            for event in (AudioStart(RATE, 2, 1).event(), *sound, AudioStop().event(), Ping().event()):
                await connection.write_event(event)
            while (reply := await connection.read_event()) and not Pong.is_type(reply.type):
                pass

    async def clients(count: int) -> None:
        await asyncio.gather(*(client() for _ in range(count)))

    def cpu_of(process: int) -> float:
        ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    with subprocess.Popen([*EHTNN, "serve", "--uri", f"unix://{socket}"], stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr and server.stderr.readline().startswith(b"Serving")
            for count, repeats in ((1, 8), (32, 1)):
                before = cpu_of(server.pid)
                for _ in range(repeats):
                    asyncio.run(clients(count))
                cpu = (cpu_of(server.pid) - before) / (count * repeats * _CLIENT_SECONDS)
                yield [f"serve, for each of {count} clients, 80 ms chunks", f"{1e6 * cpu:,.0f}"]
        finally:
            server.terminate()


@click.command()
@click.option("--clips", type=Path, required=True, help="A folder of spoken commands.")
@click.option("--speech", type=Path, required=True, help="A folder of sentences.")
@click.option("--train-data", type=Path, multiple=True, help="Also time `train` and `export` on this.")
def main(clips: Path, speech: Path, train_data: tuple[Path, ...]) -> None:
    files = audio_files(clips)
    sounds = [read_audio(file, RATE) for file in files[:: max(1, len(files) // 500)]]
    talk = np.resize(
        np.concatenate([read_audio(x, RATE) for x in audio_files(speech)[:100]]), _STREAM_SECONDS * RATE
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [*_command_line(sounds, talk, folder)]
        for data in train_data:
            run, train = folder / "run", [*EHTNN, "train", data, "--from-scratch", "--overwrite"]
            rows.append(_row(f"train, {data.name}", _cost([*train, "-o", run])))
            rows.append(
                _row("export", _cost([*EHTNN, "export", run, "-o", folder / "bundle", "--overwrite"]))
            )
        click.echo(table([["the whole process", "CPU seconds", "seconds", "peak MB"], *rows]))
        inside = [*_python(sounds, talk), *_server(talk, folder)]
        click.echo(f"\n{table([['for one second of audio', 'CPU microseconds'], *inside])}")


if __name__ == "__main__":
    main()
