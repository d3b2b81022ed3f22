"""What a real stream costs: as a whole, and at each level of a keyword search."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import thread_time_ns
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd
from ehtnn.model import Model
from ehtnn.spotting.keyword_search import KeywordSearch
from ehtnn.spotting.sentences import Sentences
from ehtnn.spotting.spotter import Spotter
from ehtnn.spotting.trunk import Trunk
from ehtnn.streaming.proposers.gate import Gate
from ehtnn.streaming.proposers.rows import RowProposer

QUIET_ROOM_DB = -55
RUNNING_SPEECH = Path(__file__).with_name("speech.opus")
"""Eight sentences with no pauses, in synthetic voices of eSpeak NG."""
_CHUNK_SECONDS = 0.08
_SETTLING_SECONDS = 3
_LEVELS = {
    "gate": (Gate, "is_active"),
    "features": (FrontEnd, "__call__"),
    "trunk": (Trunk, "step"),
    "keyword search": (KeywordSearch, "advance"),
    "nodes": (Spotter, "match"),
    "rescoring": (Spotter, "rescored"),
    "sentence search": (Sentences, "feed"),
    "row labels": (RowProposer, "_label"),
}


class Level(NamedTuple):
    """Times are microseconds of CPU."""

    runs_an_hour: int
    each_run: float
    each_second: float
    """Of audio."""


def quiet_room(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal(size, np.float32) * np.float32(10 ** (QUIET_ROOM_DB / 20))


def pcm_chunks(samples: Floats, size: int) -> list[bytes]:
    pcm = (np.clip(samples, -1, 1) * 32_767).astype("<i2").tobytes()
    return [pcm[at : at + 2 * size] for at in range(0, len(pcm), 2 * size)]


def streaming_cpu(model: Model, samples: Floats) -> float:
    """Microseconds of CPU a second of audio."""
    play = _player(model, samples)
    began = thread_time_ns()
    play()
    return round((thread_time_ns() - began) / 1e3 * model.sample_rate / len(samples), 1)


def time_levels(model: Model, samples: Floats) -> dict[str, Level]:
    """The levels' methods are replaced while it runs, so no other thread may use a model meanwhile."""
    play, meter, seconds = _player(model, samples), _Meter(), len(samples) / model.sample_rate
    with ExitStack() as stack:
        for name, (owner, method) in _LEVELS.items():
            stack.enter_context(patch.object(owner, method, meter.timed(name, getattr(owner, method))))
        play()
    absent: set[type] = {KeywordSearch, Spotter, Sentences}
    if model.manifest.spots_phrases:
        absent = {RowProposer} if model.spotter.sentences else {RowProposer, Sentences}
    return {
        name: Level(
            round(meter.runs[name] * 3_600 / seconds),
            round(meter.nanoseconds[name] / 1e3 / max(1, meter.runs[name]), 1),
            round(meter.nanoseconds[name] / 1e3 / seconds, 1),
        )
        for name, (owner, _) in _LEVELS.items()
        if owner not in absent
    }


def _player(model: Model, samples: Floats) -> Callable[[], object]:
    """A new stream runs every level until it knows the background, so that is left out of the time."""
    stream, rate = model.stream(), model.sample_rate
    stream.feed(quiet_room(_SETTLING_SECONDS * rate))
    chunks = pcm_chunks(samples, round(_CHUNK_SECONDS * rate))
    return lambda: sum(len(stream.feed(chunk)) for chunk in chunks)


class _Meter:
    """A call inside another, such as the gate's own spectrogram, counts toward the outer one."""

    def __init__(self) -> None:
        self.runs, self.nanoseconds = Counter[str](), Counter[str]()
        self._is_busy = False

    def timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **options: Any) -> Any:
            if self._is_busy:
                return function(*arguments, **options)
            self._is_busy, began = True, thread_time_ns()
            result = function(*arguments, **options)
            self.nanoseconds[name] += thread_time_ns() - began
            self.runs[name] += 1
            self._is_busy = False
            return result

        return run
