"""A made-up word from two recordings."""

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.vad import FRAMES_PER_SECOND, levels_db
from ehtnn_trainer.data.decoding import SAMPLE_RATE

_HOP = SAMPLE_RATE // FRAMES_PER_SECOND


def _point_in_vowel(samples: Floats, fraction: float) -> int:
    loudness = 10 ** (levels_db(samples, SAMPLE_RATE) / 10)
    loud = np.flatnonzero(loudness > 0.25 * loudness.max())
    return int((loud[0] + fraction * (loud[-1] - loud[0]) + 1) * _HOP)


def splice(head: Floats, tail: Floats, fraction: float) -> Floats:
    """The start of one recording and the end of another, faded across inside the vowel."""
    fade = np.sin(np.linspace(0, np.pi / 2, 3 * _HOP, dtype=np.float32))
    head = np.pad(head, len(fade))[: _point_in_vowel(head, fraction) + 3 * len(fade) // 2]
    tail = np.pad(tail, len(fade))[_point_in_vowel(tail, fraction) + len(fade) // 2 :]
    ending, opening = head[-len(fade) :], tail[: len(fade)]
    gain = np.clip(ending.std() / (opening.std() + 1e-6), 0.3, 3)
    joint = ending * fade[::-1] + gain * opening * fade
    return np.concatenate([head[: -len(fade)], joint, gain * tail[len(fade) :]])
