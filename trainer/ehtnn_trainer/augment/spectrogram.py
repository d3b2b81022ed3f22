"""Other voices, rooms and microphones, made from mel power, which is far cheaper than from samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd
from ehtnn_trainer.augment.feature_store import FeatureStore

_SHIFT_FRAMES = 6
_STRETCH = 0.2
_MOST_SLOWED = 2.0  # A chunk of running speech is quicker than a word said alone.
_WARP_BANDS = 2.0
_REVERB_CHANCE = 0.3
# The chance of noise, and its decibels below the peak. A model that knows background is left listening in it.
_NOISE, _LISTENING_NOISE = (0.6, (8, 50)), (0.75, (9, 36))
_CUT_OUT_CHANCE = 0.8
_PEAK_POWER_DB = (-30, 35)
_MASKS = 2
_MASK_BANDS = _MASK_FRAMES = 9
_CURVE_TERMS = 6


class Effects:
    """On mel power shaped (clips, frames, bands). `strength` scales VTLP and equalisation."""

    def __init__(self, frontend: FrontEnd, frames: int, strength: float) -> None:
        self._strength, self._times = strength, np.arange(frames, dtype=np.float32)
        self._bands = np.arange(frontend.bands, dtype=np.float32)
        self._terms = np.arange(1, _CURVE_TERMS + 1, dtype=np.float32)
        self._cosines = np.cos(np.pi * self._terms[:, None] * (self._bands + 0.5) / frontend.bands)
        white = np.random.default_rng(0).standard_normal(frontend.hop_size * (4_000 + frames), np.float32)
        self._hiss = frontend.power(white)
        self._hiss /= self._hiss.mean(axis=0)

    def __call__(self, power: Floats, random: np.random.Generator) -> Floats:
        """VTLP, a random equaliser, and for some clips reverberation."""
        power = self._vtlp(power, random)
        power *= self._random_curves(len(power), self._strength * self._terms**-0.5, random)
        self._add_reverb(power, random)
        return power

    def hiss(self, count: int, random: np.random.Generator) -> Floats:
        """Gaussian noise, with a mean power of 1 in every band."""
        frames = len(self._times)
        return self._hiss[random.integers(len(self._hiss) - frames, size=(count, 1)) + np.arange(frames)]

    def colours(self, count: int, spread: float, random: np.random.Generator) -> Floats:
        """Gains for noise, shaped (count, 1, bands). `spread` is in nats."""
        return self._random_curves(count, spread / self._terms, random)

    def _vtlp(self, power: Floats, random: np.random.Generator) -> Floats:
        """A longer or shorter vocal tract, and formants moved a little against each other."""
        count, bands = len(power), self._bands
        tract = _uniform(random, -1, 1, count, 1) * np.minimum(1, 0.4 + 2 * bands / len(bands))
        ripple = _uniform(random, -0.4, 0.4, count, 1) * np.sin(
            bands / 5 + _uniform(random, 0, 2 * np.pi, count, 1)
        )
        source = np.clip(bands + self._strength * _WARP_BANDS * (tract + ripple), 0, bands[-1])
        blend = np.maximum(0, 1 - np.abs(source[:, None, :] - bands[:, None]))
        return np.exp(np.log(power + np.float32(1e-20)) @ blend)

    def _random_curves(self, count: int, spread: Floats, random: np.random.Generator) -> Floats:
        """Smooth gains over the bands, shaped (count, 1, bands)."""
        return np.exp((random.standard_normal((count, 1, _CURVE_TERMS), np.float32) * spread) @ self._cosines)

    def _add_reverb(self, power: Floats, random: np.random.Generator) -> None:
        rooms = np.flatnonzero(random.random(len(power)) < _REVERB_CHANCE * min(1, self._strength))
        delay = self._times[:, None] - self._times
        decay = np.exp(-np.minimum(np.abs(delay) / _uniform(random, 0.5, 3, len(rooms), 1, 1), 20))
        power[rooms] += (decay * (delay > 0) * _uniform(random, 0, 0.4, len(rooms), 1, 1)) @ power[rooms]


class Augmenter:
    def __init__(
        self,
        store: FeatureStore,
        noise_clips: NDArray[Any],
        is_background_speech: NDArray[Any],
        is_fast_speech: NDArray[Any],
        frontend: FrontEnd,
        frames: int,
        strength: float,
    ) -> None:
        self._strength, self._is_background_speech, self._is_fast_speech = (
            strength,
            is_background_speech,
            is_fast_speech,
        )
        self._store, self._noise_clips, self._frontend = store, noise_clips, frontend
        self._times = np.arange(frames, dtype=np.float32)
        self._bands = np.arange(frontend.bands, dtype=np.float32)
        self._effects = Effects(frontend, frames, strength)

    def __call__(self, clips: NDArray[Any], random: np.random.Generator) -> Floats:
        """Log-mel windows shaped (clips, frames, bands), each changed in its own way."""
        offsets, fast = self._time_offsets(len(clips), random), np.flatnonzero(self._is_fast_speech[clips])
        offsets[fast] /= _uniform(random, 1, _MOST_SLOWED, len(fast), 1)
        power = self._store.cut(clips, offsets, random)
        if len(rows := np.flatnonzero(self._is_background_speech[clips])):
            self._cut_out_words(power, rows[random.random(len(rows)) < _CUT_OUT_CHANCE], random)
        power = self._effects(power, random)
        self._add_noise(power, random)
        peak = 10 ** (_uniform(random, *_PEAK_POWER_DB, len(clips), 1, 1) / 10)
        power *= peak / (power.max(axis=(1, 2), keepdims=True) + np.float32(self._frontend.floor))
        return self._spec_augment(self._frontend.compress(power), random)

    def _time_offsets(self, count: int, random: np.random.Generator) -> Floats:
        """A shift, a change of speed, and a slow wobble in speed."""
        times = self._times - self._times.mean()
        speed = np.exp(self._strength * _uniform(random, -_STRETCH, _STRETCH, count, 1))
        wobble = _uniform(random, -1.2, 1.2, count, 1) * np.sin(
            times / 8 + _uniform(random, 0, 2 * np.pi, count, 1)
        )
        shift = min(_SHIFT_FRAMES, len(times) / 8)
        return times * speed + wobble + _uniform(random, -shift, shift, count, 1)

    def _cut_out_words(self, power: Floats, rows: NDArray[Any], random: np.random.Generator) -> None:
        """Silence running speech outside two dips in its level, which leaves a new word in a real voice."""
        level, place = np.log(power[rows].sum(axis=2) + 1e-9), self._times / len(self._times)
        half = _uniform(random, 0.15, 0.42, len(rows), 1)
        start, end = (
            (level + 400 * (place - 0.5 - side * half) ** 2).argmin(axis=1)[:, None] for side in (-1, 1)
        )
        outside = np.maximum(0, np.maximum(2 * (start - self._times), self._times - end))
        power[rows] *= np.exp(-np.minimum(outside * _uniform(random, 0.7, 3, len(rows), 1), 16))[:, :, None]

    def _add_noise(self, power: Floats, random: np.random.Generator) -> None:
        """Coloured hiss, or half the time the corpus's own noise if it has some."""
        chance, below_peak = _LISTENING_NOISE if len(self._noise_clips) else _NOISE
        noisy = np.flatnonzero(random.random(len(power)) < chance * min(1, self._strength))
        noise = self._effects.hiss(len(noisy), random)
        if len(self._noise_clips):
            clips = random.choice(self._noise_clips, len(noisy) // 2)
            noise[: len(clips)] = self._store.cut(clips, self._times - self._times.mean(), random)
        noise *= self._effects.colours(len(noisy), 1.5, random)
        ratio = 10 ** (-_uniform(random, *below_peak, len(noisy)) / 10)
        gain = ratio * power[noisy].sum(axis=2).max(axis=1) / (noise.sum(axis=2).max(axis=1) + 1e-6)
        power[noisy] += noise * gain[:, None, None]

    def _spec_augment(self, frames: Floats, random: np.random.Generator) -> Floats:
        def stripes(axis: Floats, widest: int) -> Any:
            start = _uniform(random, 0, len(axis), _MASKS, len(frames), 1)
            return (
                (axis > start) & (axis < start + _uniform(random, 0, self._strength * widest, *start.shape))
            ).any(axis=0)

        hidden = (
            stripes(self._times, _MASK_FRAMES)[:, :, None] | stripes(self._bands, _MASK_BANDS)[:, None, :]
        )
        return np.where(hidden, frames.mean(axis=(1, 2), keepdims=True), frames)


def _uniform(random: np.random.Generator, low: float, high: float, *shape: int) -> Floats:
    return random.uniform(low, high, shape).astype(np.float32)
