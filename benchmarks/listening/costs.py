"""What a stream costs: CPU beside the wake-word engines, and memory over a day. It needs Linux."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

import ehtnn
from benchmarks.common.audio import CHUNK, RATE, Pcm
from benchmarks.common.peers import WAKE_WORD_ENGINES
from benchmarks.common.processes import EHTNN
from ehtnn.text import table

_TURN_CHUNKS = 125


def cpu_table(model: ehtnn.Model, peers: Iterable[str], rooms: Mapping[str, Pcm]) -> str:
    """All get the same PCM in chunks of 80 ms, on one thread, and take turns of ten seconds."""
    makers: dict[str, Callable[[], Callable[[bytes], object]]] = {"ehtnn": lambda: model.stream().feed}
    makers |= {name: WAKE_WORD_ENGINES[name][0] for name in peers}
    with threadpool_limits(1):
        costs = [_race({name: make() for name, make in makers.items()}, pcm) for pcm in rooms.values()]
    rows = [[name, *(f"{x[name]:,.0f} ({x['ehtnn'] / x[name]:.3f})" for x in costs)] for name in makers]
    return table([["µs of CPU a second (ours as a share)", *rooms], *rows])


def _race(feeds: Mapping[str, Callable[[bytes], object]], pcm: Pcm) -> dict[str, float]:
    chunks = [pcm[at : at + CHUNK].tobytes() for at in range(0, len(pcm) - CHUNK + 1, CHUNK)]
    seconds = dict.fromkeys(feeds, 0.0)
    for at in range(0, len(chunks), _TURN_CHUNKS):
        for name, feed in feeds.items():
            began = time.process_time()
            for chunk in chunks[at : at + _TURN_CHUNKS]:
                feed(chunk)
            seconds[name] += time.process_time() - began
    return {name: 1e6 * spent * RATE / (len(chunks) * CHUNK) for name, spent in seconds.items()}


def memory_over(model: str, loop: Pcm, hours: float) -> str:
    """Pipe a loop of audio into `ehtnn listen` as fast as it reads, and note its memory after each round."""
    rounds, resident = max(2, round(hours * 3_600 * RATE / len(loop))), []
    command = [*EHTNN, "listen", "--model", model, "--input", "-", "--rate", str(RATE), "--json"]
    with tempfile.TemporaryFile() as events:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=events) as listener:
            assert listener.stdin
            for _ in range(rounds):
                listener.stdin.write(np.ascontiguousarray(loop).data)
                resident.append(_megabytes(listener.pid, "VmRSS"))
            peak = _megabytes(listener.pid, "VmHWM")
        if listener.returncode:
            raise click.ClickException("`ehtnn listen` failed.")
        events.seek(0)
        count = sum(1 for _ in events)
    minutes = len(loop) / RATE / 60
    return (
        f"`ehtnn listen`, over {rounds * minutes / 60:.1f} hours and {count} events: "
        f"{resident[0]:.1f} MB resident after {minutes:.0f} minutes, {resident[-1]:.1f} MB at the end, "
        f"and a peak of {peak:.1f} MB."
    )


def _megabytes(pid: int, field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1_024 / 1e6
