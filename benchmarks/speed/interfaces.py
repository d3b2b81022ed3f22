"""ehtnn's own features through the command line, Python and the server, on small and large inputs.

It needs Linux, the `wyoming` extra, both engines, and to train the `train` extra.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile

import ehtnn
from benchmarks.common.audio import RATE, joined_files
from benchmarks.common.processes import EHTNN, Cost, cost
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats, convert
from ehtnn.bench.streams import pcm_chunks
from ehtnn.bundle.manifest import Manifest
from ehtnn.text import table
from ehtnn_exporter.packing import repack

_IMPORTS = {"litert": "ai_edge_litert.interpreter", "onnx": "onnxruntime"}
_PHRASES = (
    *("hey kitchen", "good morning", "good night", "lights on", "lights off"),
    *("volume up", "volume down", "open the door", "what time is it", "play some music"),
)
_STREAM_SECONDS, _CLIENT_SECONDS, _LIVE_SECONDS, _LONG_MINUTES = 60, 30, 10, 20
_FILES, _START_UPS, _TURNS = 1_000, 9, 20
_PARTS = ("start-up", "files", "python", "serve", "making")

Row = list[str]
Models = Mapping[str, str]
"""By the name to print, what `--model` takes."""


def _used(used: Cost) -> str:
    return f"{used.cpu_seconds:.3g} s, {used.megabytes:.0f} MB"


def _start_up(models: Models, clip: Path) -> Iterator[Row]:
    """The commands take turns, and each is compared with the bare imports of its own turn."""
    commands: dict[tuple[str, str], Sequence[object]] = {}
    for engine, module in _IMPORTS.items():
        # As the command runs them. More BLAS threads would spin, and flatter us.
        python = ["env", "OPENBLAS_NUM_THREADS=1", "ORT_DISABLE_TELEMETRY=1", sys.executable, "-c"]
        commands["bare imports", engine] = [*python, f"import numpy, soundfile, {module}"]
        for (name, model), verb in product(models.items(), (["classify"], ["listen", "--input"])):
            commands[f"{verb[0]}, {name}", engine] = [
                *EHTNN,
                *verb,
                clip,
                "--model",
                model,
                "--engine",
                engine,
            ]
    turns = [{key: cost(command) for key, command in commands.items()} for _ in range(_START_UPS)]

    def cell(name: str, engine: str) -> str:
        own, bare = (np.array([x[key, engine].cpu_seconds for x in turns]) for key in (name, "bare imports"))
        return (
            f"{np.median(own):.3f} s ({np.median(own / bare):.2f}), {turns[0][name, engine].megabytes:.0f} MB"
        )

    yield ["CPU for one short file (against the bare imports)", *_IMPORTS]
    for name in dict.fromkeys(name for name, _ in commands):
        yield [name, *(cell(name, engine) for engine in _IMPORTS)]


def _files(models: Models, clips: Sequence[Floats], sentences: Floats, folder: Path) -> Iterator[Row]:
    (folder / "clips").mkdir()
    for index, samples in enumerate(islice(cycle(clips), _FILES)):
        soundfile.write(folder / "clips" / f"{index}.wav", samples, RATE)
    for rate in (RATE, 48_000):
        long = np.resize(convert(sentences, RATE, rate), _LONG_MINUTES * 60 * rate)
        soundfile.write(folder / f"{rate}.wav", long, rate)
    jobs: dict[str, Sequence[object]] = {
        f"classify, {_FILES:,} files": ["classify", folder / "clips"],
        f"classify, {_LONG_MINUTES} minutes at 48 kHz": ["classify", folder / "48000.wav"],
        f"listen, {_LONG_MINUTES} minutes at 16 kHz": ["listen", "--input", folder / f"{RATE}.wav"],
    }
    yield ["CPU and peak memory", *_IMPORTS]
    for (name, model), (job, arguments) in product(models.items(), jobs.items()):
        command = [*EHTNN, *arguments, "--model", model, "--engine"]
        yield [f"{name}: {job}", *(_used(cost([*command, engine])) for engine in _IMPORTS)]


def _race(calls: Sequence[Callable[[Any], object]], inputs: Sequence[Any]) -> np.ndarray:
    """CPU microseconds, shaped (calls, inputs). The calls take turns, so a busy moment slows them alike."""
    times = np.zeros((len(calls), len(inputs)))
    for turn, (row, call) in product(np.array_split(range(len(inputs)), _TURNS), enumerate(calls)):
        for index in turn.tolist():
            began = time.thread_time_ns()
            call(inputs[index])
            times[row, index] = (time.thread_time_ns() - began) / 1e3
    return times


def _python(models: Models, clips: Sequence[Floats], sentences: Floats) -> Iterator[Row]:
    def row(name: str, times: np.ndarray) -> Row:
        return [name, *(f"{x:,.0f}" for x in times), f"{times[1] / times[0]:.2f}"]

    yield ["CPU microseconds for a clip, or a second of speech", *_IMPORTS, "ratio"]
    for (name, source), rate in product(models.items(), (RATE, 48_000)):
        loaded = [ehtnn.load(source, engine=engine) for engine in _IMPORTS]
        calls = [partial(model.classify, sample_rate=rate) for model in loaded]
        times = _race(calls, [convert(clip, RATE, rate) for clip in clips])
        yield row(f"{name}: classify at {rate} Hz", np.median(times, axis=1))
        for milliseconds in (10, 80):
            chunks = pcm_chunks(convert(sentences, RATE, rate), rate * milliseconds // 1_000)
            times = _race([model.stream(sample_rate=rate).feed for model in loaded], chunks)
            yield row(f"{name}: {milliseconds} ms chunks at {rate} Hz", times.sum(axis=1) / _STREAM_SECONDS)


def _making(takes: Path | None, corpora: Sequence[Path], folder: Path) -> Iterator[Row]:
    """An update is with the last of the labels in `takes`, which its run lacked."""
    jobs: dict[str, Sequence[object]] = {
        "create, one phrase": ["create", _PHRASES[0]],
        "create, ten phrases": ["create", *_PHRASES],
    }
    if takes:
        *labels, added = sorted(path for path in takes.iterdir() if path.is_dir())
        for name, own, count in (("five", labels, 5), ("fifteen", labels, 15), ("added", [added], 15)):
            for label in own:
                (target := folder / name / label.name).mkdir(parents=True)
                for file in audio_files(label)[:count]:
                    shutil.copy(file, target)
        jobs[f"create, 5 clips of {len(labels)} labels"] = ["create", "--clips", folder / "five"]
        jobs[f"train, 15 clips of {len(labels)} labels"] = ["train", folder / "fifteen"]
        jobs["update, with one more"] = ["update", folder / f"made{len(jobs) - 1}", folder / "added"]
    jobs |= {f"train --from-scratch, {data.name}": ["train", data, "--from-scratch"] for data in corpora}
    yield ["CPU and peak memory", ""]
    for number, (name, arguments) in enumerate(jobs.items()):
        yield [name, _used(cost([*EHTNN, *arguments, "-o", folder / f"made{number}"]))]


def _server(source: str, sentences: Floats, folder: Path) -> Iterator[Row]:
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

    model, address = ehtnn.load(source), str(folder / "server.sock")
    command = [*EHTNN, "serve", "--model", source, "--uri", f"unix://{address}"]
    yield [f"{Path(source).name}: CPU microseconds a second", "served", "bare stream", "ratio"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr and server.stderr.readline().startswith(b"Serving")
            cpu_clock = ~server.pid << 3 | 2  # Linux's id for another process's CPU clock.
            for milliseconds, count, is_live in product((10, 80), (1, 8), (False, True)):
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
                name = f"each of {count}, {milliseconds} ms chunks{' in real time' * is_live}"
                yield [name, f"{served:,.0f}", f"{bare:,.0f}", f"{served / bare:.2f}"]
        finally:
            server.terminate()


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--clips", type=Path, required=True, help="A folder of spoken commands.")
@click.option("--speech", type=Path, required=True, help="A folder of sentences.")
@click.option("--takes", type=Path, help="A folder for each of three or more phrases, to make models from.")
@click.option("--train-data", type=Path, multiple=True, help="Also time `train --from-scratch` on this.")
def main(
    parts: Sequence[str], clips: Path, speech: Path, takes: Path | None, train_data: Sequence[Path]
) -> None:
    """Run the named PARTS, or all of them, on the first level of `commands` and on ten typed phrases."""
    files = audio_files(clips)
    files = files[:: max(1, len(files) // 200)]
    sounds = [read_audio(file, RATE) for file in files]
    sentences = np.resize(joined_files(speech, 20), _STREAM_SECONDS * RATE)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = {"CNN": str(folder / "cnn"), "phrases": str(folder / "phrases")}
        repack("commands", folder / "cnn", (), Manifest.without_deep_stages, overwrite=False)
        ehtnn.create(_PHRASES, models["phrases"])
        soundfile.write(one := folder / "one.wav", sounds[len(sounds) // 2], RATE)
        tables = {
            "start-up": [_start_up(models, one)],
            "files": [_files(models, sounds, sentences, folder)],
            "python": [_python(models, sounds, sentences)],
            "serve": [_server(model, sentences, folder) for model in models.values()],
            "making": [_making(takes, train_data, folder)],
        }
        for part in parts or _PARTS:
            for rows in tables[part]:
                click.echo(f"{table([*rows])}\n")


if __name__ == "__main__":
    main()
