"""A stream's sounds, classified once, and judged again under any thresholds."""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from ehtnn.bundle.manifest import Mode
from ehtnn.inference.router import Prediction
from ehtnn.streaming.events import DEFAULT_SENSITIVITY, QUIET_SECONDS, Event, Judge
from ehtnn.streaming.sounds import Sound

Heard = list[tuple[Sound, Prediction]]
"""One stream's."""

_NO_SAMPLES = np.zeros(0, np.float32)


def noted(sounds: Sequence[Sound], predictions: Sequence[Prediction]) -> Heard:
    """Without the audio, so that hours of it take little memory."""
    return [
        (sound._replace(samples=_NO_SAMPLES), heard) for sound, heard in zip(sounds, predictions, strict=True)
    ]


def replay(
    heard: Heard, mode: Mode, sensitivity: float = DEFAULT_SENSITIVITY
) -> Iterator[tuple[Event, float]]:
    """Each event, and the stream's time at which it is reported."""
    judge, now = Judge(mode, sensitivity), 0.0
    for sound, prediction in heard:
        yield from ((event, max(now, event.end + QUIET_SECONDS)) for event in judge.wait(sound.start))
        now = sound.closed
        yield from ((event, now) for event in judge.hear(sound, prediction))
    yield from ((event, max(now, event.end + QUIET_SECONDS)) for event in judge.wait(inf))
