"""Commands spliced into one unbroken stream of noise."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ehtnn.audio.samples import Floats, faded
from ehtnn.inference.activity import speech_span

_NOISE_RMS = 0.01
_GAP_SECONDS = (1.0, 2.0)
_FADE_SECONDS = 0.05
_PINK_SECONDS = 60


@dataclass(frozen=True)
class Slot:
    """A stretch of the stream that holds one clip. Times are seconds from the start of the stream."""

    samples: Floats
    start: float
    speech_end: float


def pink_noise(size: int, sample_rate: int, random: np.random.Generator) -> Floats:
    spectrum, hertz = np.fft.rfft(random.standard_normal(size)), np.fft.rfftfreq(size, 1 / sample_rate)
    return np.fft.irfft(spectrum * (hertz >= 50) / np.sqrt(np.maximum(hertz, 50)), size).astype(np.float32)


def scene(
    clips: Iterable[Floats], noises: Sequence[Floats], sample_rate: int, snr_db: tuple[float, float]
) -> Iterator[Slot]:
    """The noises play in turn, all equally loud; with none, it is synthetic pink noise.

    The ratio is of the clip's power over its speech to the noise's mean power.
    """
    random, at = np.random.default_rng(0), 0
    noises = noises or [pink_noise(_PINK_SECONDS * sample_rate, sample_rate, random)]
    noise = np.concatenate([item * np.float32(_NOISE_RMS / max(item.std(), 1e-9)) for item in noises])
    for clip in clips:
        start, end = speech_span(clip, sample_rate)
        gain = _NOISE_RMS * 10 ** (random.uniform(*snr_db) / 20) / max(clip[start:end].std(), 1e-9)
        lead = round(random.uniform(*_GAP_SECONDS) / 2 * sample_rate)
        samples = noise.take(np.arange(at, at + len(clip) + 2 * lead), mode="wrap")
        samples[lead:-lead] += gain * faded(clip, _FADE_SECONDS * sample_rate)  # Or its own hiss would click.
        yield Slot(np.clip(samples, -1, 1), at / sample_rate, (at + lead + end) / sample_rate)
        at += len(samples)
