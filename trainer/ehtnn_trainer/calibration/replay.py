"""A stream's segments, classified once, and detected again under any thresholds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf

import numpy as np

from ehtnn.bundle.manifest import Manifest
from ehtnn.inference.router import route
from ehtnn.streaming.detector import DEFAULT_SENSITIVITY, Detector
from ehtnn.streaming.endpointer import Sound
from ehtnn.streaming.events import Event
from ehtnn.streaming.proposer import Candidate
from ehtnn.streaming.vad import QUIET_SECONDS, HoldOff

Heard = list[tuple[Sound, Mapping[str, Sequence[float]]]]
"""One stream's segments, each with every node's logits."""

_NO_SAMPLES = np.zeros(0, np.float32)


def noted(sounds: Sequence[Sound], logits: Sequence[Mapping[str, Sequence[float]]]) -> Heard:
    """Without the audio, so that hours of it take little memory."""
    return [(sound._replace(samples=_NO_SAMPLES), row) for sound, row in zip(sounds, logits, strict=True)]


def replay(
    heard: Heard, manifest: Manifest, sensitivity: float = DEFAULT_SENSITIVITY
) -> Iterator[tuple[Event, float]]:
    """Each event, and the stream's time at which it is reported."""
    hold_off, detector, now = HoldOff(manifest), Detector(manifest, sensitivity=sensitivity), 0.0

    def detected(candidates: Iterable[Candidate]) -> Iterator[Event]:
        for item in candidates:
            label, confidence, path, columns, *_ = route(manifest.trees, item.logits)
            event = Event(
                label, confidence, round(item.start, 3), round(item.end, 3), path, columns, _NO_SAMPLES
            )
            if detector.accepts(event, item.min_confidence):
                yield event

    for sound, logits in heard:
        yield from ((e, max(now, e.end + QUIET_SECONDS)) for e in detected(hold_off.release(sound.start)))
        now = sound.closed
        yield from ((event, now) for event in detected(hold_off.offer(sound, logits.__getitem__)))
    yield from ((e, max(now, e.end + QUIET_SECONDS)) for e in detected(hold_off.release(inf)))
