"""ehtnn's own features through the command line, Python and the server, on small and large inputs.

It needs Linux and the `wyoming` extra, and with --train-data the `train` extra.
"""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
import soundfile

import ehtnn
from benchmarks.common.audio import RATE, joined_files
from benchmarks.common.processes import EHTNN, cost
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats, convert
from ehtnn.bench.streams import pcm_chunks
from ehtnn.text import table

# One BLAS thread, as the command has. More would spin, and flatter us.
_BARE = [
    "env",
    "OPENBLAS_NUM_THREADS=1",
    sys.executable,
    "-c",
    "import numpy, soundfile, ai_edge_litert.interpreter",
]
_STREAM_SECONDS, _CLIENT_SECONDS, _LIVE_SECONDS, _START_UPS = 300, 60, 15, 15

Row = list[str]


def _cost(command: Sequence[object]) -> Sequence[float]:
    return cost(command)[:3]


def _row(name: str, used: Sequence[float]) -> Row:
    return [name, *(f"{x:.3g}" if x < 100 else f"{x:.0f}" for x in used)]


def _command_line(clips: Sequence[Floats], sentences: Floats, folder: Path) -> Iterator[Row]:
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
            long := folder / "long.wav", np.resize(convert(sentences, RATE, rate), minutes * 60 * rate), rate
        )
        yield _row(f"classify, {minutes} minutes at {rate} Hz", _cost([*EHTNN, "classify", long]))
        yield _row(
            f"listen --input, {minutes} minutes at {rate} Hz", _cost([*EHTNN, "listen", "--input", long])
        )


def _python(clips: Sequence[Floats], sentences: Floats) -> Iterator[Row]:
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
                pcm_chunks(convert(sentences, RATE, rate), rate * milliseconds // 1_000),
                model.stream(sample_rate=rate),
            )
            began = time.thread_time()
            for chunk in chunks:
                stream.feed(chunk)
            cpu = (time.thread_time() - began) * RATE / len(sentences)
            yield [f"stream, {milliseconds} ms chunks at {rate} Hz", f"{1e6 * cpu:,.0f}"]


def _server(sentences: Floats, folder: Path) -> Iterator[Row]:
    """Each client's CPU time in the server, beside a bare stream on the same chunks at the same pace."""
    from wyoming.audio import AudioChunk, AudioStart, AudioStop
    from wyoming.event import read_event, write_event
    from wyoming.ping import Ping, Pong

    def paced(chunks: Sequence[bytes], seconds_each: float) -> Iterator[bytes]:
        began = time.monotonic()
        for number, chunk in enumerate(chunks):
            if seconds_each:
                time.sleep(max(0, began + number * seconds_each - time.monotonic()))
            yield chunk

    def wire(message: Any) -> bytes:
        write_event(message.event(), content := BytesIO())
        return content.getvalue()

    def client(messages: Sequence[bytes], seconds_each: float) -> None:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
            connection.connect(address)
            connection.sendall(wire(AudioStart(RATE, 2, 1)))
            for message in paced(messages, seconds_each) if seconds_each else [b"".join(messages)]:
                connection.sendall(message)
            connection.sendall(wire(AudioStop()) + wire(Ping()))
            while (reply := read_event(replies)) and not Pong.is_type(reply.type):
                pass

    model, address = ehtnn.load(), str(folder / "server.sock")
    with subprocess.Popen([*EHTNN, "serve", "--uri", f"unix://{address}"], stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr and server.stderr.readline().startswith(b"Serving")
            cpu_clock = ~server.pid << 3 | 2  # Linux's id for another process's CPU clock.
            for milliseconds, count, is_live in product((10, 80), (1, 32), (False, True)):
                seconds = _LIVE_SECONDS if is_live else _CLIENT_SECONDS
                chunks = pcm_chunks(sentences[: seconds * RATE], RATE * milliseconds // 1_000)
                messages = [wire(AudioChunk(RATE, 2, 1, x, n * milliseconds)) for n, x in enumerate(chunks)]
                seconds_each, turns = is_live * milliseconds / 1_000, []
                for _ in range(5 if count == 1 and not is_live else 1):
                    began, stream = time.thread_time(), model.stream()
                    for chunk in paced(chunks, seconds_each) if is_live else chunks:
                        stream.feed(chunk)
                    bare, began = time.thread_time() - began, time.clock_gettime(cpu_clock)
                    with ThreadPoolExecutor(count) as clients:
                        list(clients.map(client, [messages] * count, [seconds_each] * count))
                    turns.append(((time.clock_gettime(cpu_clock) - began) / count, bare))
                served, bare = 1e6 * np.median(turns, axis=0) / seconds
                name = f"serve, each of {count}, {milliseconds} ms chunks{' in real time' * is_live}"
                yield [name, f"{served:,.0f}, or {served / bare:.2f} of a bare stream's {bare:,.0f}"]
        finally:
            server.terminate()


@click.command()
@click.option("--clips", type=Path, required=True, help="A folder of spoken commands.")
@click.option("--speech", type=Path, required=True, help="A folder of sentences.")
@click.option("--train-data", type=Path, multiple=True, help="Also time `train` and `export` on this.")
def main(clips: Path, speech: Path, train_data: tuple[Path, ...]) -> None:
    files = audio_files(clips)
    sounds = [read_audio(file, RATE) for file in files[:: max(1, len(files) // 500)]]
    sentences = np.resize(joined_files(speech, 100), _STREAM_SECONDS * RATE)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [*_command_line(sounds, sentences, folder)]
        for data in train_data:
            run, train = folder / "run", [*EHTNN, "train", data, "--from-scratch", "--overwrite"]
            rows.append(_row(f"train, {data.name}", _cost([*train, "-o", run])))
            rows.append(
                _row("export", _cost([*EHTNN, "export", run, "-o", folder / "bundle", "--overwrite"]))
            )
        click.echo(table([["the whole process", "CPU seconds", "seconds", "peak MB"], *rows]))
        inside = [*_python(sounds, sentences), *_server(sentences, folder)]
        click.echo(f"\n{table([['for one second of audio', 'CPU microseconds'], *inside])}")


if __name__ == "__main__":
    main()
