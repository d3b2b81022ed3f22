"""Takes from a source of audio: single commands, checked, and recordings of a set length."""

from collections import deque
from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from ehtnn.audio.microphone import Source
from ehtnn.audio.samples import ChunkConverter, Floats, clipped_count, peak_db
from ehtnn.bundle.manifest import Mode
from ehtnn.errors import AudioError
from ehtnn.inference.vad import levels_db, voice_of
from ehtnn.streaming.endpointer import Endpointer, Segment

SAMPLE_RATE = 16_000
_WINDOW, _PAUSE_SECONDS = Mode("events", 5.0), 0.6
_LEAD_SECONDS = 0.5
_STEP = SAMPLE_RATE // 25
_MOST_CLIPPED_SAMPLES = 2
_QUIETEST_PEAK_DB = -40
_LEAST_ABOVE_ROOM_DB = 15
_SHORTEST_SECONDS = 0.16
_LOST = "Some of that was lost, since the machine is too busy. Close other programs."
_NO_SOUND = "There was no sound. Check the microphone, or choose one with --device."
_RAN_ON = "That ran on. Say only the command, then wait."
_CLIPPED = "That clipped. Move back, or turn the input down."
_QUIET = "That was too quiet. Come closer, or turn the input up."
_MASKED = "That hardly stood out from the room. Come closer, or find a quieter place."
_SHORT = "That was too short for a word."


class InputEnded(AudioError):
    pass


class Take(NamedTuple):
    samples: Floats
    start: float
    """Seconds from the start of the input."""
    fault: str | None = None
    """Why it is refused, with the cure."""

    @property
    def is_stray_noise(self) -> bool:
        """A click or a breath, and not a failed attempt at a word."""
        return self.fault in (_QUIET, _MASKED, _SHORT) and not voice_of(self.samples, SAMPLE_RATE).periodic


class Recorder:
    """Its methods raise `InputEnded` if the source runs out."""

    def __init__(self, source: Source, on_level: Callable[[float], None]) -> None:
        self._blocks, self._on_level = source.blocks, on_level
        self._converter = ChunkConverter(source.sample_rate, SAMPLE_RATE)
        self._endpointer = Endpointer(_WINDOW, _PAUSE_SECONDS, SAMPLE_RATE)
        self._unread: Floats = np.zeros(0, np.float32)
        self._segments: deque[Segment] = deque()
        self._lost_at = self._last_end = -inf
        self._has_ended = False

    def room(self, seconds: float) -> Take:
        """Whatever comes next, for this long."""
        start, count = self._endpointer.now, max(1, round(seconds * SAMPLE_RATE / _STEP))
        samples = np.concatenate([self._step() for _ in range(count)])
        self._segments.clear()
        return Take(samples, start)

    def speech(self, seconds: float) -> Take:
        """The same, with its level checked."""
        take = self.room(seconds)
        return take._replace(fault=_level_fault(take.samples))

    def take(self, patience_seconds: float = inf) -> Take:
        """The next segment between pauses, checked."""
        asked = self._endpointer.now
        while self._segments or self._endpointer.quiet_until <= asked + patience_seconds:
            if not self._segments:
                self._step()
                continue
            segment = self._segments.popleft()
            continues = not segment.whole and segment.start - self._last_end < _PAUSE_SECONDS
            self._last_end = segment.end
            if not continues and segment.start >= asked - _LEAD_SECONDS:
                lead = max(0, round((segment.start - _LEAD_SECONDS - segment.samples_from) * SAMPLE_RATE))
                is_spliced = self._lost_at >= segment.start - _LEAD_SECONDS
                return Take(segment.samples[lead:], segment.start, _LOST if is_spliced else _fault(segment))
        return Take(self._unread[:0], asked, _NO_SOUND)

    def _step(self) -> Floats:
        if self._has_ended:
            raise InputEnded("The input ended before all was recorded. The takes so far are kept.")
        while len(self._unread) < _STEP and not self._has_ended:
            block = next(self._blocks, None)
            self._has_ended = block is None
            if block and block.lost_seconds:
                self._lost_at = self._endpointer.now
            fed = self._converter.feed(block.samples if block else self._unread[:0], last=self._has_ended)
            self._unread = np.concatenate([self._unread, fed])
        size = len(self._unread) if self._has_ended else _STEP
        samples, self._unread = self._unread[:size], self._unread[size:]
        self._segments += self._endpointer.feed(samples)
        self._segments += self._endpointer.flush() if self._has_ended else ()
        self._on_level(peak_db(samples))
        return samples


def _level_fault(samples: Floats) -> str | None:
    if clipped_count(samples) > _MOST_CLIPPED_SAMPLES:
        return _CLIPPED
    return _QUIET if peak_db(samples) < _QUIETEST_PEAK_DB else None


def _fault(segment: Segment) -> str | None:
    if not segment.whole:
        return _RAN_ON
    if fault := _level_fault(segment.samples):
        return fault
    levels = levels_db(segment.samples, SAMPLE_RATE)
    if levels.max() - np.percentile(levels, 20) < _LEAST_ABOVE_ROOM_DB:
        return _MASKED
    return _SHORT if segment.end - segment.start < _SHORTEST_SECONDS else None
