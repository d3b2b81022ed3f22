"""Cutting a stream at its pauses, by a level that adapts to the room. No network runs here."""

from collections import deque
from dataclasses import dataclass
from math import inf

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.activity import FRAMES_PER_SECOND, RANGE_DB, level_meter, levels_db

# A sound lasts while it stands above the background by several times the background's own flutter.
_FLUTTER_TIMES = 4.0
_LEAST_SUSTAIN_DB, _MOST_SUSTAIN_DB = 4.0, 14.0
_ONSET_DB = 2.0  # To count at all, its peak must be this much higher again.
_QUIETEST_DB = -40.0  # About -85 dBFS.
_BACKGROUND_FRAMES = 100
_BACKGROUND_EVERY = 4
_SHORTEST_FRAMES = 4


@dataclass(frozen=True)
class Segment:
    """A sound between pauses, in samples from the start of the stream."""

    start: int
    end: int
    heard: int
    """How far the stream had got when the segment closed."""
    whole: bool
    """False if the sound went on too long, and this is only a piece of it."""


class Segmenter:
    """It works frame by frame, so chunk sizes change nothing."""

    def __init__(self, sample_rate: int, longest_seconds: float, pause_seconds: float) -> None:
        self._meter = level_meter(sample_rate)
        self._pause = round(pause_seconds * FRAMES_PER_SECOND)
        self._longest = round(longest_seconds * FRAMES_PER_SECOND) + self._pause
        self._unframed: Floats = np.zeros(0, np.float32)
        self._frames_seen = 0
        self._recent: deque[float] = deque(maxlen=_BACKGROUND_FRAMES)
        self._sustain = self._onset = inf
        self._pending: list[float] = []
        self._peak = -inf
        self._continues = False

    @property
    def pending_start(self) -> int:
        """No later segment starts before this sample."""
        return (self._frames_seen - len(self._pending)) * self._meter.hop_size

    @property
    def quiet_until(self) -> int:
        """The start of the sound that is going on; or if there is none, the present."""
        quiet = self._loud_frames()[0] if self._peak >= self._onset else len(self._pending)
        return self.pending_start + quiet * self._meter.hop_size

    @property
    def samples_to_next_close(self) -> int:
        """It takes at least this much more audio for a sound to end in a pause."""
        frames = self._pause + _SHORTEST_FRAMES
        if self._peak >= self._onset:
            frames = self._pause - (len(self._pending) - 1 - self._loud_frames()[-1])
        return (frames - 1) * self._meter.hop_size + self._meter.fft_size - len(self._unframed)

    def feed(self, samples: Floats) -> list[Segment]:
        self._unframed = np.concatenate([self._unframed, samples])
        if len(self._unframed) < self._meter.fft_size:
            return []
        levels = levels_db(self._unframed, self._meter.sample_rate).tolist()
        self._unframed = self._unframed[len(levels) * self._meter.hop_size :]
        segments, at = [], 0
        while at < len(levels):
            # In quiet, nothing happens until the background is next looked at.
            step = levels[at : at + _BACKGROUND_EVERY - self._frames_seen % _BACKGROUND_EVERY]
            peak = max(self._peak, *step)
            if peak >= self._onset:
                step, peak = step[:1], max(self._peak, step[0])
            at, self._peak = at + len(step), peak
            self._frames_seen += len(step)
            self._recent += step
            self._pending += step
            if not self._frames_seen % _BACKGROUND_EVERY:
                self._follow_background()
            if self._peak >= self._onset:
                segments += self._close(ended=False)
        return segments

    def flush(self) -> list[Segment]:
        if self._pending:
            self._follow_background()
        if len(self._pending) == self._frames_seen <= self._longest and self._peak < self._onset < inf:
            # A clip that is trimmed to its word has no background but its own faint ends.
            self._sustain = min(self._recent) + _LEAST_SUSTAIN_DB
            self._onset = max(self._sustain + _LEAST_SUSTAIN_DB, _QUIETEST_DB)
        return self._close(ended=True) if self._peak >= self._onset else []

    def _follow_background(self) -> None:
        """From the quieter half of the last two seconds, which a command leaves as it is."""
        ordered = sorted(self._recent)
        floor, middle = ordered[len(ordered) // 8], ordered[len(ordered) * 4 // 9]
        self._sustain = floor + min(
            max(_LEAST_SUSTAIN_DB, _FLUTTER_TIMES * (middle - floor)), _MOST_SUSTAIN_DB
        )
        self._onset = max(self._sustain + _ONSET_DB, _QUIETEST_DB)
        if self._peak < self._onset:
            # A stream can open in the middle of a word, so its first frames wait for some background.
            self._continues = self._continues and len(self._pending) < self._pause
            self._keep_from(-self._pause if len(ordered) == _BACKGROUND_FRAMES else 0)

    def _keep_from(self, frame: int) -> None:
        del self._pending[:frame]
        self._peak = max(self._pending, default=-inf)

    def _loud_frames(self) -> list[int]:
        threshold = max(self._sustain, self._peak - RANGE_DB)
        return [index for index, level in enumerate(self._pending) if level > threshold]

    def _close(self, *, ended: bool) -> list[Segment]:
        paused = ended or max(self._pending[-self._pause :]) <= max(self._sustain, self._peak - RANGE_DB)
        if not paused and len(self._pending) < self._longest:
            return []
        loud = self._loud_frames()
        if not paused and loud[0] > 0:
            self._continues = self._continues and loud[0] < self._pause
            self._keep_from(loud[0])
            return []
        hop, size, origin = self._meter.hop_size, self._meter.fft_size, self.pending_start
        segment = Segment(
            start=origin + loud[0] * hop,
            end=origin + loud[-1] * hop + size,
            heard=(self._frames_seen - 1) * hop + size,
            whole=paused and not (self._continues and loud[0] < self._pause),
        )
        self._continues = not paused
        self._keep_from(len(self._pending))
        return [segment] if len(loud) >= _SHORTEST_FRAMES else []
