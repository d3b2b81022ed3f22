"""Where the speech is in a clip."""

from bisect import insort
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd

FRAMES_PER_SECOND = 50
_SUSTAIN_DB = 4.0  # A sound lasts while it is this far above the background...
RANGE_DB = 22.0  # ...and no further than this below its own peak.
TRIM_MARGIN_SECONDS = 0.2
_SYLLABLE_FRAMES, _STEADY_DB = 10, 1.2
_FOCUS_STEPS = 15
_row_dots = getattr(np, "vecdot", None) or partial(np.einsum, "ij,ij->i")  # NumPy 1 lacks the quicker.
_GAP_FRAMES = 7  # Longer than the closure of a p, t or k, so that a cut prefers the gap between words.


@cache
def level_meter(sample_rate: int) -> FrontEnd:
    """Eight bands over the range that carries speech, above hum and below most hiss."""
    hop = sample_rate // FRAMES_PER_SECOND
    return FrontEnd(sample_rate, 2 * hop, hop, bands=8, min_hz=120, max_hz=min(4_000, sample_rate / 2))


def levels_db(samples: Floats, sample_rate: int) -> Floats:
    """Loudness every 20 ms. Bands are compressed before they are summed, so no single one rules."""
    meter = level_meter(sample_rate)
    return 20 * np.log10(np.sqrt(meter.power(samples) + np.float32(meter.floor)).mean(axis=1))


def _loud_frames(levels: Floats) -> np.ndarray:
    background, peak = float(np.percentile(levels, 10)), float(levels.max())
    return np.flatnonzero(levels > max(background + _SUSTAIN_DB, peak - RANGE_DB))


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


def speech_span(samples: Floats, sample_rate: int) -> tuple[int, int]:
    return find_speech(samples, sample_rate)[:2]


def trimmed(samples: Floats, sample_rate: int) -> Floats:
    (start, end), margin = speech_span(samples, sample_rate), round(TRIM_MARGIN_SECONDS * sample_rate)
    return samples[max(0, start - margin) : end + margin]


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


def loudest_window(samples: Floats, sample_rate: int, size: int) -> Floats:
    start = loudest_start(samples, sample_rate, size)
    return samples[start : start + size]


def loudest_start(samples: Floats, sample_rate: int, size: int) -> int:
    """Where `size` samples are centred on the most sustained sound, so that a word outweighs a click."""
    if len(samples) <= size:
        return 0
    levels, meter = levels_db(samples, sample_rate), level_meter(sample_rate)
    if not len(levels):
        return 0
    loudness = 2 ** (levels / 10)
    # The background is taken away, or the ends of the clip would score less than its middle.
    loudness = np.maximum(0, loudness - np.percentile(loudness, 20))
    reach = max(1, size // meter.hop_size // 2)
    sustained = np.convolve(loudness, np.hanning(2 * reach + 1))[reach:-reach]
    centre = int(sustained.argmax()) * meter.hop_size + meter.fft_size // 2
    return min(max(0, centre - size // 2), len(samples) - size)


def focused(samples: Floats, size: int) -> Floats:
    start = focus_start(samples, size)
    return samples[start : start + size]


def focus_start(samples: Floats, size: int) -> int:
    """Where `size` samples hold a window's word. Plain energy is enough here, and costs no FFT."""
    step = size // _FOCUS_STEPS
    count = len(samples) // step
    if count <= _FOCUS_STEPS:
        return max(0, (len(samples) - size) // 2)
    blocks = samples[: count * step].reshape(count, step)
    scores = _focus_weights(count).dot(_row_dots(blocks, blocks)).tolist()
    return min(scores.index(max(scores)) * step, len(samples) - size)


@lru_cache(256)
def _focus_weights(count: int) -> Floats:
    """A row for each start, which weighs the middle of its stretch most."""
    bump = np.hanning(_FOCUS_STEPS + 2)[1:-1]
    return np.array(
        [np.pad(bump, (at, count - _FOCUS_STEPS - at)) for at in range(count - _FOCUS_STEPS + 1)], "f"
    )
