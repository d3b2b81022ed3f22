"""Where the speech is: in a clip, and in a stream that is cut at its pauses."""

from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np

from ehtnn.audio import Floats
from ehtnn.frontend import FrontEnd

_FRAMES_PER_SECOND = 50
_ONSET_DB = 8.0  # A sound must stand this far above the background to count.
_SUSTAIN_DB = 4.0  # It lasts while it is this far above the background...
_RANGE_DB = 22.0  # ...and no further than this below its own peak.
_QUIETEST_DB = -40.0  # About -85 dBFS.
_PAUSE_FRAMES = 12
_BACKGROUND_FRAMES = 75
_SHORTEST_FRAMES = 4


@cache
def _meter(sample_rate: int) -> FrontEnd:
    """Eight bands over the range that carries speech, above hum and below most hiss."""
    hop = sample_rate // _FRAMES_PER_SECOND
    return FrontEnd(sample_rate, 2 * hop, hop, bands=8, min_hz=120, max_hz=min(4_000, sample_rate / 2))


def levels_db(samples: Floats, sample_rate: int) -> Floats:
    """Loudness every 20 ms. Bands are compressed before they are summed, so no single one rules."""
    meter = _meter(sample_rate)
    return 20 * np.log10(np.sqrt(meter.power(samples) + np.float32(meter.floor)).mean(axis=1))


def _threshold_db(background: float, peak: float) -> float:
    return max(background + _SUSTAIN_DB, peak - _RANGE_DB)


def speech_span(samples: Floats, sample_rate: int) -> tuple[int, int]:
    """The first and last sample of a clip's sound; the whole clip if nothing stands out."""
    levels, meter = levels_db(samples, sample_rate), _meter(sample_rate)
    if not len(levels):
        return 0, len(samples)
    loud = np.flatnonzero(levels > _threshold_db(float(np.percentile(levels, 10)), float(levels.max())))
    if not len(loud):
        return 0, len(samples)
    return int(loud[0]) * meter.hop_size, int(loud[-1]) * meter.hop_size + meter.fft_size


def loudest_window(samples: Floats, sample_rate: int, size: int) -> Floats:
    """The `size` samples centred on the most sustained sound, so that a word outweighs a click."""
    if len(samples) <= size:
        return samples
    levels, meter = levels_db(samples, sample_rate), _meter(sample_rate)
    if not len(levels):
        return samples[:size]
    loudness = 2 ** (levels / 10)
    # The background is taken away, or the ends of the clip would score less than its middle.
    loudness = np.maximum(0, loudness - np.percentile(loudness, 20))
    reach = max(1, size // meter.hop_size // 2)
    sustained = np.convolve(loudness, np.hanning(2 * reach + 1))[reach:-reach]
    centre = int(sustained.argmax()) * meter.hop_size + meter.fft_size // 2
    start = min(max(0, centre - size // 2), len(samples) - size)
    return samples[start : start + size]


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
    """Cuts a stream at its pauses. It works frame by frame, so chunk sizes change nothing."""

    def __init__(self, sample_rate: int, longest_seconds: float) -> None:
        self._meter = _meter(sample_rate)
        self._longest = round(longest_seconds * _FRAMES_PER_SECOND) + _PAUSE_FRAMES
        self._unframed: Floats = np.zeros(0, np.float32)
        self._frames_seen = 0
        self._recent: deque[float] = deque(maxlen=_BACKGROUND_FRAMES)
        self._pending: list[float] = []
        self._continues = False

    @property
    def pending_start(self) -> int:
        """No later segment starts before this sample."""
        return (self._frames_seen - len(self._pending)) * self._meter.hop_size

    def feed(self, samples: Floats) -> list[Segment]:
        self._unframed = np.concatenate([self._unframed, samples])
        if len(self._unframed) < self._meter.fft_size:
            return []
        levels = levels_db(self._unframed, self._meter.sample_rate)
        self._unframed = self._unframed[len(levels) * self._meter.hop_size :]
        segments = []
        for level in levels.tolist():
            self._frames_seen += 1
            self._recent.append(level)
            self._pending.append(level)
            segments += self._close(ended=False)
        return segments

    def flush(self) -> list[Segment]:
        return self._close(ended=True) if self._pending else []

    def _close(self, *, ended: bool) -> list[Segment]:
        pending = self._pending
        background, peak = min(self._recent), max(pending)
        if peak < max(background + _ONSET_DB, _QUIETEST_DB):
            # Loud frames stay pending for a while: a stream can open in the middle of a word, before
            # any background has been heard.
            del pending[:-_BACKGROUND_FRAMES]
            self._continues = self._continues and len(pending) < _PAUSE_FRAMES
            return []
        threshold = _threshold_db(background, peak)
        paused = ended or max(pending[-_PAUSE_FRAMES:]) <= threshold
        if not paused and len(pending) < self._longest:
            return []
        loud = [index for index, level in enumerate(pending) if level > threshold]
        if not paused and loud[0] > 0:
            del pending[: loud[0]]
            return []
        hop, size, origin = self._meter.hop_size, self._meter.fft_size, self.pending_start
        segment = Segment(
            start=origin + loud[0] * hop,
            end=origin + loud[-1] * hop + size,
            heard=(self._frames_seen - 1) * hop + size,
            whole=paused and not (self._continues and loud[0] < _PAUSE_FRAMES),
        )
        self._continues = not paused
        pending.clear()
        return [segment] if len(loud) >= _SHORTEST_FRAMES else []
