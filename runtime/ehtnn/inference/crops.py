"""Where to crop a clip to a fixed length, so that the crop holds its word."""

from functools import lru_cache, partial

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.vad import level_meter, levels_db

_FOCUS_STEPS = 15
_row_dots = getattr(np, "vecdot", None) or partial(np.einsum, "ij,ij->i")  # NumPy 1 lacks the quicker.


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
    """A row for each start, which weighs the middle of its crop most."""
    bump = np.hanning(_FOCUS_STEPS + 2)[1:-1]
    return np.array(
        [np.pad(bump, (at, count - _FOCUS_STEPS - at)) for at in range(count - _FOCUS_STEPS + 1)], "f"
    )
