"""Voice activity detection by energy, for whole clips. `streaming/endpointer.py` applies it to a stream.

There are two rules, and neither can do the other's job:

- `find_speech` places a network's windows. It uses the endpointer's meter and threshold, so that clips and
  streams agree. Released bundles were trained on its windows, so changing it would change their labels.
- `speech_segments` finds a recording's first and last phone, for enrolment and for simulated scenes. It
  keeps the weak consonants that `find_speech` cuts off, and the two differ by over 0.1 s on about half of
  real recordings. It needs the whole recording, so a stream cannot use it. No stored bundle depends on it.
"""

from bisect import insort
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd

FRAMES_PER_SECOND = 50
BACKGROUND_PERCENTILE = 10
MARGIN_DB = 4.0  # Speech is at least this far above the background...
_RANGE_DB = 22.0  # ...and no further than this below its own peak.
TRIM_MARGIN_SECONDS = 0.2
_SYLLABLE_FRAMES, _STEADY_DB = 10, 1.2
_PITCH_HZ, _WHISTLE_HZ, _VOICED_CORRELATION = (70, 400), 2_000, 0.5
_THIRD_BAND = 0.015  # Of the loudest band's magnitude. A pure tone reaches only two bands.
_GAP_FRAMES = 7  # Longer than the closure of a p, t or k, so that a cut prefers the gap between words.
# For `speech_segments`, in frames of 10 ms and dB below the loudest of them.
_CORE_DB, _CORE_FRAMES = 20.0, 6
_EDGE_DB, _CLOSURE_FRAMES = 33.0, 12
_BACKGROUND_SWING = 6  # How far a band of steady noise rises above its own tenth percentile.


@cache
def level_meter(sample_rate: int) -> FrontEnd:
    """Eight bands over the range that carries speech, above hum and below most hiss."""
    hop = sample_rate // FRAMES_PER_SECOND
    return FrontEnd(sample_rate, 2 * hop, hop, bands=8, min_hz=120, max_hz=min(4_000, sample_rate / 2))


def levels_db(samples: Floats, sample_rate: int) -> Floats:
    """Loudness every 20 ms. Bands are compressed before they are summed, so no single one rules."""
    meter = level_meter(sample_rate)
    return 20 * np.log10(np.sqrt(meter.power(samples) + np.float32(meter.floor)).mean(axis=1))


def speech_threshold(above_background: float, peak: float) -> float:
    """The level in dB over which a frame is speech, in a clip or in a stream."""
    return max(above_background, peak - _RANGE_DB)


def _loud_frames(levels: Floats) -> np.ndarray:
    background = float(np.percentile(levels, BACKGROUND_PERCENTILE))
    return np.flatnonzero(levels > speech_threshold(background + MARGIN_DB, float(levels.max())))


class Speech(NamedTuple):
    """In samples."""

    start: int
    end: int
    longest_pause: int


def find_speech(samples: Floats, sample_rate: int) -> Speech:
    """Where a clip's sound lies; the whole clip if nothing stands out."""
    levels, meter = levels_db(samples, sample_rate), level_meter(sample_rate)
    if not len(levels):
        return Speech(0, len(samples), 0)
    loud = _loud_frames(levels)
    if not len(loud):
        return Speech(0, len(samples), 0)
    hop, pause = meter.hop_size, int(np.diff(loud).max(initial=1)) - 1
    return Speech(int(loud[0]) * hop, int(loud[-1]) * hop + meter.fft_size, pause * hop)


def spoken_samples(samples: Floats, sample_rate: int) -> int:
    """How much stands out from the background. A sound that does not rise and fall counts as one syllable."""
    levels = levels_db(samples, sample_rate)
    loud = _loud_frames(levels) if len(levels) else np.zeros(0, int)
    changes = np.abs(levels[loud] - levels[np.maximum(0, loud - _SYLLABLE_FRAMES // 2)])
    is_steady = len(loud) > _SYLLABLE_FRAMES and np.median(changes) < _STEADY_DB
    return (_SYLLABLE_FRAMES if is_steady else len(loud)) * level_meter(sample_rate).hop_size


class Voice(NamedTuple):
    """Of a clip's loud frames, or of all of them if none stands out."""

    seconds: float
    periodic: float
    """The share that repeat at a voice's pitch, as a vowel does and a click or a breath cannot."""
    voiced: float
    """The share that also have no higher pitch, unlike a cry, and several harmonics, unlike a whistle."""
    movement: float
    """How far their spectra lie from their mean. It is near zero for a beep or a hum."""


def voice_of(samples: Floats, sample_rate: int) -> Voice:
    meter = level_meter(sample_rate)
    size = meter.fft_size
    samples = np.pad(samples, (0, max(0, size - len(samples))))
    bands = np.sqrt(meter.power(samples) + np.float32(meter.floor))
    loud = _loud_frames(20 * np.log10(bands.mean(axis=1)))
    loud = loud if len(loud) else np.arange(len(bands))
    frames = samples[meter.hop_size * loud[:, None] + np.arange(size)]
    power = np.abs(np.fft.rfft(frames - frames.mean(axis=1, keepdims=True), 2 * size)) ** 2
    power[:, : round(meter.min_hz * 2 * size / sample_rate)] = 0  # Hum is periodic too.
    correlation = np.fft.irfft(power)
    shortest, longest = (sample_rate // hertz for hertz in reversed(_PITCH_HZ))
    best = correlation[:, shortest:longest].max(axis=1)
    periodic = best > _VOICED_CORRELATION * correlation[:, 0]
    voiced = periodic & (best > correlation[:, sample_rate // _WHISTLE_HZ : shortest].max(axis=1))
    ranked = np.sort(bands[loud])
    voiced &= ranked[:, -3] > _THIRD_BAND * ranked[:, -1]
    shares = bands[loud] / bands[loud].sum()
    movement = np.abs(shares - np.outer(shares.sum(axis=1), shares.sum(axis=0))).sum()
    return Voice(len(loud) / FRAMES_PER_SECOND, float(periodic.mean()), float(voiced.mean()), float(movement))


def speech_span(samples: Floats, sample_rate: int) -> tuple[int, int]:
    return find_speech(samples, sample_rate)[:2]


def speech_with_margins(samples: Floats, sample_rate: int) -> Floats:
    (start, end), margin = speech_span(samples, sample_rate), round(TRIM_MARGIN_SECONDS * sample_rate)
    return samples[max(0, start - margin) : end + margin]


def trim(samples: Floats, sample_rate: int) -> Floats:
    """A recording from its first phone to its last; all of it if nothing stands out from its background."""
    spans = speech_segments(samples, sample_rate)
    return samples[spans[0][0] : spans[-1][1]]


def speech_segments(samples: Floats, sample_rate: int) -> list[tuple[int, int]]:
    """The start and end of each run of speech, in samples; the whole recording if nothing stands out.

    Subtracting each band's background keeps a weak fricative or a released stop at either end.
    A click that stands apart is dropped.
    """
    hop = sample_rate // 100
    meter = FrontEnd(sample_rate, 2 * hop, hop, bands=12, min_hz=150, max_hz=sample_rate / 2)
    if len(samples) <= _CORE_FRAMES * meter.fft_size:
        return [(0, len(samples))]
    power = meter.power(np.append(samples[:1], samples[1:] - np.float32(0.7) * samples[:-1]))
    background = np.percentile(power, BACKGROUND_PERCENTILE, axis=0)
    excess = np.maximum(0, power - _BACKGROUND_SWING * background).sum(axis=1)
    audible = np.flatnonzero(excess > max(excess.max() * 10 ** (-_EDGE_DB / 10), background.sum()))
    is_core = excess > excess.max() * 10 ** (-_CORE_DB / 10)
    runs = np.split(audible, np.flatnonzero(np.diff(audible) > _CLOSURE_FRAMES) + 1)
    runs = [run for run in runs if is_core[run].sum() >= _CORE_FRAMES]
    return [(int(run[0]) * hop, int(run[-1]) * hop + meter.fft_size) for run in runs] or [(0, len(samples))]


def cut_at_pauses(samples: Floats, sample_rate: int, count: int) -> list[tuple[int, int]]:
    """The speech as `count` spans, cut where the level lies furthest below the peaks on both sides."""
    meter, (start, end) = level_meter(sample_rate), speech_span(samples, sample_rate)
    hop, levels = meter.hop_size, levels_db(samples[start:end], sample_rate)
    if len(levels) < count * _GAP_FRAMES:
        return list(pairwise(np.linspace(0, len(samples), count + 1, dtype=int).tolist()))
    smooth = np.convolve(np.pad(levels, _GAP_FRAMES // 2, "edge"), np.ones(_GAP_FRAMES, "f"), "valid")
    cuts = [0, len(smooth)]
    while len(cuts) <= count:
        depths = np.concatenate([_dip_depths(smooth[first:last]) for first, last in pairwise(cuts)])
        depths[cuts[:-1]] = -1
        insort(cuts, int(depths.argmax()))
    margin = _GAP_FRAMES * hop  # Faint consonants lie outside the span.
    inner = (start + cut * hop + meter.fft_size // 2 for cut in cuts[1:-1])
    return list(pairwise([max(0, start - margin), *inner, min(len(samples), end + margin)]))


def _dip_depths(levels: Floats) -> Floats:
    return np.minimum(np.maximum.accumulate(levels), np.maximum.accumulate(levels[::-1])[::-1]) - levels
