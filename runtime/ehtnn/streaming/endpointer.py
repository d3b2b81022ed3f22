"""The sounds in a stream, each with the audio that a model should hear of it."""

from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.streaming.segmenter import Segment, Segmenter

_LONGEST_EVENT_WINDOWS = 1.2
_LONGEST_UTTERANCE_SECONDS = 20.0
_MARGIN_SECONDS = 0.25


class Sound(NamedTuple):
    """Times are seconds from the start of the stream."""

    start: float
    end: float
    closed: float
    """When it was known to have ended."""
    whole: bool
    """False for a piece of something that runs on, such as talk."""
    samples: Floats
    samples_from: float


class SoundFinder:
    def __init__(self, mode: Mode, pause_seconds: float, sample_rate: int, origin: float = 0.0) -> None:
        self._rate, self._origin, self._is_events = sample_rate, origin, mode.kind == "events"
        self._window = round(mode.window_seconds * sample_rate)
        longest = (
            _LONGEST_EVENT_WINDOWS * mode.window_seconds if self._is_events else _LONGEST_UTTERANCE_SECONDS
        )
        self._segmenter = Segmenter(sample_rate, longest, pause_seconds)
        self._kept: Floats = np.zeros(0, np.float32)
        self._kept_from = self._previous_end = 0

    @property
    def now(self) -> float:
        return self._seconds(self._kept_from + len(self._kept))

    @property
    def quiet_until(self) -> float:
        """Every sound that began before this has been returned."""
        return self._seconds(self._segmenter.quiet_until)

    @property
    def samples_to_next_sound(self) -> int:
        return self._segmenter.samples_to_next_close

    def feed(self, samples: Floats) -> list[Sound]:
        self._kept = np.concatenate([self._kept, samples])
        sounds = [*map(self._sound, self._segmenter.feed(samples))]
        surplus = self._segmenter.pending_start - self._window - self._kept_from
        if surplus > 0:
            self._kept, self._kept_from = self._kept[surplus:], self._kept_from + surplus
        return sounds

    def flush(self) -> list[Sound]:
        return [*map(self._sound, self._segmenter.flush())]

    def _sound(self, segment: Segment) -> Sound:
        """Its audio is a window centred on it, as far as that has been heard, less any earlier sound."""
        spare = (self._window - (segment.end - segment.start)) // 2
        margin = spare if self._is_events else min(round(_MARGIN_SECONDS * self._rate), self._window)
        first = max(segment.start - margin, min(self._previous_end, segment.start))
        samples = self._kept[
            first - self._kept_from : min(segment.end + margin, segment.heard) - self._kept_from
        ]
        self._previous_end = segment.end
        start, end, closed = map(self._seconds, (segment.start, segment.end, segment.heard))
        return Sound(start, end, closed, segment.whole or not self._is_events, samples, self._seconds(first))

    def _seconds(self, sample: int) -> float:
        return self._origin + sample / self._rate


def sounds_in(samples: Floats, mode: Mode, pause_seconds: float, sample_rate: int) -> list[Sound]:
    finder = SoundFinder(mode, pause_seconds, sample_rate)
    return finder.feed(samples) + finder.flush()
