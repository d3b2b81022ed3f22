"""Takes from a source of audio: single commands, checked, and stretches of a set length."""

from collections import deque
from collections.abc import Callable
from math import inf

import numpy as np

from ehtnn.audio.microphone import Source
from ehtnn.audio.samples import ChunkConverter, Floats, clipped_count, peak_db
from ehtnn.bundle.manifest import Mode
from ehtnn.errors import AudioError
from ehtnn.inference.activity import levels_db
from ehtnn.streaming.endpointer import Sound, SoundFinder

SAMPLE_RATE = 16_000
_TAKE, _PAUSE_SECONDS = Mode("events", 5.0), 0.6
_PATIENCE_SECONDS = 8
_LEAD_SECONDS = 0.5
_STEP = SAMPLE_RATE // 25
_MOST_CLIPPED_SAMPLES = 2
_QUIETEST_PEAK_DB = -40
_LEAST_ABOVE_ROOM_DB = 15
_SHORTEST_SECONDS = 0.16
_LOST = "Some of that was lost, since the machine is too busy. Close other programs."
_NOTHING_HEARD = "Nothing was heard. Check the microphone, or choose one with --device."


class Recorder:
    def __init__(self, source: Source, on_level: Callable[[float], None]) -> None:
        self._blocks, self._on_level = source.blocks, on_level
        self._converter = ChunkConverter(source.sample_rate, SAMPLE_RATE)
        self._finder = SoundFinder(_TAKE, _PAUSE_SECONDS, SAMPLE_RATE)
        self._unread: Floats = np.zeros(0, np.float32)
        self._sounds: deque[Sound] = deque()
        self._lost_at = -inf

    def stretch(self, seconds: float) -> Floats:
        samples = np.concatenate([self._step() for _ in range(max(1, round(seconds * SAMPLE_RATE / _STEP)))])
        self._sounds.clear()
        return samples

    def take(self) -> tuple[Floats, str | None]:
        """The next sound between pauses, and what is wrong with it, if anything is."""
        asked = self._finder.now
        while not self._sounds or self._sounds[0].start < asked - _LEAD_SECONDS:
            if self._sounds:
                self._sounds.popleft()  # It began before the prompt.
            elif self._finder.quiet_until > asked + _PATIENCE_SECONDS:
                return self._unread[:0], _NOTHING_HEARD
            else:
                self._step()
        sound = self._sounds.popleft()
        lead = max(0, round((sound.start - _LEAD_SECONDS - sound.samples_from) * SAMPLE_RATE))
        is_spliced = self._lost_at >= sound.start - _LEAD_SECONDS
        return sound.samples[lead:], _LOST if is_spliced else _fault(sound)

    def _step(self) -> Floats:
        while len(self._unread) < _STEP:
            block = next(self._blocks, None)
            if block is None:
                raise AudioError("it ended before all was recorded. The takes so far are kept.")
            if block.lost_seconds:
                self._lost_at = self._finder.now
            self._unread = np.concatenate([self._unread, self._converter.feed(block.samples)])
        samples, self._unread = self._unread[:_STEP], self._unread[_STEP:]
        self._sounds += self._finder.feed(samples)
        self._on_level(peak_db(samples))
        return samples


def level_fault(samples: Floats) -> str | None:
    if clipped_count(samples) > _MOST_CLIPPED_SAMPLES:
        return "That clipped. Move back, or turn the input down."
    if peak_db(samples) < _QUIETEST_PEAK_DB:
        return "That was too quiet. Come closer, or turn the input up."
    return None


def _fault(sound: Sound) -> str | None:
    if not sound.whole:
        return "That ran on. Say only the command, then wait."
    if fault := level_fault(sound.samples):
        return fault
    levels = levels_db(sound.samples, SAMPLE_RATE)
    if levels.max() - np.percentile(levels, 20) < _LEAST_ABOVE_ROOM_DB:
        return "That hardly stood out from the room. Come closer, or find a quieter place."
    return "That was too short for a word." if sound.end - sound.start < _SHORTEST_SECONDS else None
