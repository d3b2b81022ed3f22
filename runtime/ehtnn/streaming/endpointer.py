"""The VAD on a stream: it follows the background level, and cuts the audio into segments at its pauses."""

from collections import deque
from itertools import dropwhile
from math import inf
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.inference.vad import (
    BACKGROUND_PERCENTILE,
    FRAMES_PER_SECOND,
    MARGIN_DB,
    level_meter,
    levels_db,
    speech_threshold,
)

# The margin over the background grows with the background's own flutter.
_FLUTTER_TIMES, _WIDEST_MARGIN_DB = 4.0, 14.0
_ONSET_DB = 2.0  # To start a segment, a frame must be this much higher again.
_QUIETEST_DB = -40.0  # About -85 dBFS.
_STEADY_DB = 1.5
_BACKGROUND_FRAMES, _BACKGROUND_EVERY = 100, 4
_SHORTEST_FRAMES = 4
_LONGEST_EVENT_WINDOWS = 1.2
_LONGEST_UTTERANCE_SECONDS, _UTTERANCE_MARGIN_SECONDS = 20.0, 0.25


class Segment(NamedTuple):
    """A sound between pauses. Times are seconds from the start of the stream."""

    start: float
    end: float
    whole: bool
    """False for a part of something that is too long to be an event, such as running speech."""
    samples: Floats
    """With the audio around it that fits in a window, as far as that had arrived, and no earlier segment."""
    samples_from: float
    quiet_until: float
    """Its start; or later, if its first frames were so faint that they passed for background."""


class Endpointer:
    """Works frame by frame, so chunk sizes change nothing. `origin` is the first sample's time in seconds."""

    def __init__(self, mode: Mode, pause_seconds: float, sample_rate: int, origin: float = 0.0) -> None:
        self._meter, self._origin, self._is_events = level_meter(sample_rate), origin, mode.is_event
        self._window = round(mode.window_seconds * sample_rate)
        longest = (
            _LONGEST_EVENT_WINDOWS * mode.window_seconds if self._is_events else _LONGEST_UTTERANCE_SECONDS
        )
        self._pause = round(pause_seconds * FRAMES_PER_SECOND)
        self._longest = round(longest * FRAMES_PER_SECOND) + self._pause
        self._kept: Floats = np.zeros(0, np.float32)
        self._kept_from = self._previous_end = self._frames_seen = self._quiet_frames = 0
        # Levels in dB: of the last two seconds, and of the frames that may yet be part of a segment.
        self._recent: deque[float] = deque(maxlen=_BACKGROUND_FRAMES)
        self._pending: list[float] = []
        self._sustain = self._onset = inf
        self._peak = -inf
        self._continues = False

    @property
    def now(self) -> float:
        return self._seconds(self._kept_from + len(self._kept))

    @property
    def quiet_until(self) -> float:
        """The last time at which no segment was open."""
        return self._seconds(self._quiet_frames * self._meter.hop_size)

    @property
    def samples_wanted(self) -> int:
        """It takes at least this much more audio for a segment to end in a pause."""
        frames = self._pause + _SHORTEST_FRAMES
        if self._peak >= self._onset:
            frames = self._pause - (len(self._pending) - 1 - self._loud_frames()[-1])
        return self._frame_end(self._frames_seen + frames) - self._kept_from - len(self._kept)

    def feed(self, samples: Floats) -> list[Segment]:
        """Take mono samples, and return the segments that ended."""
        self._kept = np.concatenate([self._kept, samples])
        unframed = self._kept[self._frames_seen * self._meter.hop_size - self._kept_from :]
        if len(unframed) < self._meter.fft_size:
            return []
        levels, segments, at = levels_db(unframed, self._meter.sample_rate).tolist(), [], 0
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
        if (surplus := self._pending_start - self._window - self._kept_from) > 0:
            self._kept, self._kept_from = self._kept[surplus:], self._kept_from + surplus
        return segments

    def flush(self) -> list[Segment]:
        """The segment that was open when the audio ended."""
        if self._pending:
            self._follow_background()
        if len(self._pending) == self._frames_seen <= self._longest and self._peak < self._onset < inf:
            # A clip that is trimmed to its word has no background but its own faint ends.
            self._sustain = min(self._recent) + MARGIN_DB
            self._onset = max(self._sustain + MARGIN_DB, _QUIETEST_DB)
        return self._close(ended=True) if self._peak >= self._onset else []

    @property
    def _pending_start(self) -> int:
        return (self._frames_seen - len(self._pending)) * self._meter.hop_size

    def _frame_end(self, count: int) -> int:
        return (count - 1) * self._meter.hop_size + self._meter.fft_size

    def _seconds(self, sample: int) -> float:
        return self._origin + sample / self._meter.sample_rate

    def _follow_background(self) -> None:
        """From the quieter half of the last two seconds, which a command leaves as it is."""
        ordered = sorted(self._recent)
        floor, middle = ordered[len(ordered) * BACKGROUND_PERCENTILE // 100], ordered[len(ordered) * 4 // 9]
        self._sustain = floor + min(max(MARGIN_DB, _FLUTTER_TIMES * (middle - floor)), _WIDEST_MARGIN_DB)
        self._onset = max(self._sustain + _ONSET_DB, _QUIETEST_DB)
        if self._peak < self._onset:
            self._quiet_frames = self._frames_seen
            # A stream can open in the middle of a word, so its first frames wait for some background.
            self._continues = self._continues and len(self._pending) < self._pause
            self._keep_from(-self._pause if self._frames_seen >= _BACKGROUND_FRAMES else 0)

    def _follow_rise(self) -> None:
        """If the open segment rests on a steady floor, the background rose where it began."""
        levels = list(dropwhile(self._sustain.__ge__, self._pending))
        ordered = sorted(levels)
        floor = ordered[len(ordered) * BACKGROUND_PERCENTILE // 100]
        is_steady = len(levels) > self._pause and ordered[len(ordered) // 3] - floor < _STEADY_DB
        if is_steady and floor > self._sustain - MARGIN_DB / 2:
            self._recent = deque((x for x in levels if x < floor + 2 * MARGIN_DB), _BACKGROUND_FRAMES)
            self._follow_background()

    def _keep_from(self, frame: int) -> None:
        del self._pending[:frame]
        self._peak = max(self._pending, default=-inf)

    def _loud_frames(self) -> list[int]:
        threshold = speech_threshold(self._sustain, self._peak)
        return [index for index, level in enumerate(self._pending) if level > threshold]

    def _has_paused(self) -> bool:
        return max(self._pending[-self._pause :]) <= speech_threshold(self._sustain, self._peak)

    def _close(self, *, ended: bool) -> list[Segment]:
        if not (ended or self._has_paused() or len(self._pending) >= self._longest):
            return []
        if not ended:  # A word that the end cuts off can look steady too.
            self._follow_rise()
        if self._peak < self._onset:
            return []
        paused = ended or self._has_paused()
        loud = self._loud_frames()
        self._continues = self._continues and loud[0] < self._pause
        if not paused and loud[0] > 0:
            self._keep_from(loud[0])
            return []
        first = self._frames_seen - len(self._pending)
        start, end = (first + loud[0]) * self._meter.hop_size, self._frame_end(first + loud[-1] + 1)
        whole = not self._is_events or (paused and not self._continues)
        self._continues = not paused
        self._keep_from(len(self._pending))
        return [self._segment(start, end, whole)] if len(loud) >= _SHORTEST_FRAMES else []

    def _segment(self, start: int, end: int, whole: bool) -> Segment:
        margin = (self._window - (end - start)) // 2
        if not self._is_events:
            margin = min(round(_UTTERANCE_MARGIN_SECONDS * self._meter.sample_rate), self._window)
        first = max(start - margin, min(self._previous_end, start))
        last = min(end + margin, self._frame_end(self._frames_seen))
        self._previous_end = end
        samples = self._kept[first - self._kept_from : last - self._kept_from]
        began, quiet_until = self._seconds(start), self.quiet_until
        return Segment(
            began, self._seconds(end), whole, samples, self._seconds(first), max(began, quiet_until)
        )


def segments_in(samples: Floats, mode: Mode, pause_seconds: float, sample_rate: int) -> list[Segment]:
    """A whole recording, cut as a stream would cut it."""
    endpointer = Endpointer(mode, pause_seconds, sample_rate)
    return endpointer.feed(samples) + endpointer.flush()
