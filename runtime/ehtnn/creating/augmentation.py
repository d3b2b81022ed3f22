"""Other voices, rooms and backgrounds for the trunk. They are mixed as mel power, which is cheap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd
from ehtnn.spotting.rescoring import band_warp

FRONTEND = FrontEnd(hop_size=160, floor=1e-7)
FRAMES_A_SECOND = FRONTEND.sample_rate // FRONTEND.hop_size
_SPEECH_RANGE = 10 ** (-32 / 10)
_MARGIN_FRAMES = 10
_BANDS = np.arange(FRONTEND.bands, dtype=np.float32)
_HERTZ = FRONTEND.band_edges()[1:-1].astype(np.float32)
_TERMS = np.arange(1, 8, dtype=np.float32)
_COSINES = np.cos(np.pi * _TERMS[:, None] * (_BANDS + 0.5) / FRONTEND.bands)
_FULL_SCALE = 3e4  # The summed mel power of a frame at 0 dBFS.
_FLUTTER_FRAMES = 6_000
_FADING_DEPTH = np.interp(_BANDS, [12, 39], [0.85, 0.35]).astype(np.float32)


def levelled(samples: Floats, *, trim: bool) -> Floats:
    """Log-mel frames, scaled so that the power of an active frame averages 1, without silent ends."""
    power = FRONTEND.power(samples) + np.float32(1e-13)
    if not len(power):
        return power.astype(np.float16)
    level = power.sum(axis=1)
    active = np.flatnonzero(level >= _SPEECH_RANGE * np.percentile(level, 98))
    kept = slice(max(0, active[0] - _MARGIN_FRAMES), active[-1] + _MARGIN_FRAMES) if trim else slice(None)
    return np.log(power[kept] / level[active].mean()).astype(np.float16)


class Draw:
    """A generator's draws, as Python floats so that arrays stay float32."""

    def __init__(self, seed: Sequence[int], strength: float = 1.0) -> None:
        self.random, self._strength = np.random.default_rng(seed), strength

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability * self._strength

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def ratio(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random.random()

    def decibels(self, low: float, high: float) -> float:
        return 10 ** (self.between(low, high) / 10)

    def index(self, count: float) -> int:
        return int(self.random.random() * count)

    def curve(self, spread: float) -> Floats:
        """A smooth gain for each band."""
        return np.exp(
            spread * (self.random.standard_normal(len(_TERMS), np.float32) / _TERMS**0.7) @ _COSINES
        )


class Augmenter:
    def __init__(self, speech: Sequence[Floats], noise: Sequence[Floats], seed: int) -> None:
        """Both hold `levelled` frames: of other talkers, and of noise and music. It makes hiss and chimes."""
        self._speech = speech
        random = np.random.default_rng(seed)
        white = FRONTEND.power(random.standard_normal(_FLUTTER_FRAMES * FRONTEND.hop_size, np.float32))
        self._flutter, self._white = white / white.mean(axis=0), white.mean(axis=0) / white.sum(axis=1).mean()
        fading = _decaying(random.standard_normal((_FLUTTER_FRAMES, 2, FRONTEND.bands + 1), np.float32), 0.68)
        fading = (fading[..., 1:] + fading[..., :-1]).transpose(1, 0, 2)
        self._fading = np.ascontiguousarray(fading / (fading.std() * 2**0.5))
        self._beats = np.sin(3.5 * self._fading[0]) * (1.65 * _FADING_DEPTH)
        self._noise = [frames for frames in noise if len(frames) >= FRAMES_A_SECOND]
        chances = np.sqrt([len(frames) for frames in self._noise])
        self._noise_ends = np.cumsum(chances / chances.sum())
        self._chimes = [np.exp(levelled(_chime(random), trim=False), dtype=np.float32) for _ in range(40)]

    def in_scene(self, power: Floats, talker_start: int, onset: int, draw: Draw) -> Floats:
        """The near talker's `power`, which starts at frame `onset`, in a room and through a microphone."""
        if draw.chance(0.4):
            power = self._in_room(power, draw)
        if draw.chance(0.42):
            talker = self.talker(len(power) - talker_start, draw)
            self._add(power[talker_start:], talker * draw.decibels(-20, -5), draw)
        if draw.chance(0.55):
            self._add(power, self.background(len(power), draw) * draw.decibels(-28, -3), draw)
        if draw.chance(0.08):
            chime = self._chimes[draw.index(len(self._chimes))]
            start = max(0, onset - draw.index(50)) if draw.chance(0.5) else draw.index(len(power))
            power[start : start + len(chime)] += chime[: len(power) - start] * draw.decibels(-15, 5)
        power *= self._microphone(draw) * draw.decibels(-7, 7)
        self._spec_augment(power, draw)
        return power

    def recorded(self, power: Floats, draw: Draw) -> Floats:
        """Log-mel frames at some gain, over the microphone's own hiss."""
        power *= _FULL_SCALE * draw.decibels(-46, -16)
        power += self._hiss(len(power), draw) * (self._white * _FULL_SCALE * draw.decibels(-100, -62))
        return FRONTEND.compress(power)

    def voice(self, frames: Floats, count: int, draw: Draw) -> Floats:
        """Another tempo, and another pitch and vocal tract (VTLP), at a mean power of about 1."""
        times = np.linspace(0, len(frames) - 1, count)
        times += draw.between(0, 2) * np.sin(np.arange(count) / draw.between(6, 20) + draw.between(0, 6))
        logs: Floats = frames[np.clip(np.rint(times), 0, len(frames) - 1).astype(np.intp)].astype(np.float32)
        if draw.chance(0.8):
            scale = draw.ratio(0.8, 1.42) if draw.chance(0.3) else draw.ratio(0.88, 1.15)
            wobble = draw.between(-0.5, 0.5) * np.sin(_BANDS / draw.between(3, 7) + draw.between(0, 6))
            logs = logs @ band_warp(FRONTEND, scale, wobble)
        return np.exp(logs, out=logs)

    def talker(self, count: int, draw: Draw) -> Floats:
        parts, left = [], count
        while left > 0:
            frames = self._speech[draw.index(len(self._speech))]
            parts.append(frames[draw.index(max(1, len(frames) - left)) :][:left])
            left -= len(parts[-1])
        power = np.exp(np.concatenate(parts), dtype=np.float32)
        return self._in_room(power, draw) if draw.chance(0.3) else power

    def _add(self, power: Floats, other: Floats, draw: Draw) -> None:
        """In place. Sounds of like power in a band beat, so their powers do not just sum."""
        phase = self._beats[draw.index(_FLUTTER_FRAMES - len(power)) :][: len(power)]
        power += other + np.sqrt(power * other) * phase

    def _in_room(self, power: Floats, draw: Draw) -> Floats:
        """An exponential tail, with the flutter and the uneven response of a real one."""
        decay = 10 ** (-6 / (FRAMES_A_SECOND * draw.ratio(0.2, 0.9)))
        tail = _decaying(np.concatenate([power[:1], power[:-1]]) * (1 - decay), decay)
        share = 1 / (1 + draw.decibels(-8, 8))
        # A harmonic fades as its echoes cancel it. The wider bands hold several, and fade less.
        fading, depth = (
            self._fading[:, draw.index(_FLUTTER_FRAMES - len(power)) :][:, : len(power)],
            _FADING_DEPTH,
        )
        tail *= share
        echo = np.sqrt(tail * depth) * fading
        return np.square(np.sqrt(power * (1 - share)) + echo[0]) + np.square(echo[1]) + tail * (1 - depth)

    def background(self, count: int, draw: Draw) -> Floats:
        """Recorded noise or music, or coloured hiss that may swell or clatter, at a mean power of 1."""
        if self._noise and draw.random.random() < 0.7:
            frames = self._noise[np.searchsorted(self._noise_ends[:-1], draw.random.random())]
            times = draw.index(len(frames)) + np.arange(count) * draw.ratio(0.7, 1.4)
            power = np.exp(frames.take(times.astype(np.intp), axis=0, mode="wrap"), dtype=np.float32)
            power *= draw.curve(0.8)
        else:
            envelope: NDArray[Any] = np.exp(
                draw.between(0, 1) * np.sin(np.arange(count) / draw.ratio(3, 100))
            )
            if draw.chance(0.4):
                knocks = (draw.random.random(count) < draw.ratio(0.005, 0.08)) * draw.random.lognormal(
                    3, 1, count
                )
                envelope += _decaying(knocks, draw.between(0.3, 0.9))
            power = self._hiss(count, draw) * draw.curve(1.6) * envelope[:, None].astype(np.float32)
        return power * np.float32(count / (float(power.sum()) + 1e-3))

    def _hiss(self, count: int, draw: Draw) -> Floats:
        start = draw.index(len(self._flutter) - count)
        return self._flutter[start : start + count]

    def _microphone(self, draw: Draw) -> Floats:
        gains = draw.curve(0.6 if draw.chance(0.8) else 0)
        if draw.chance(0.16):
            low, high, order = draw.between(150, 400), draw.between(3_200, 4_200), draw.between(8, 30)
            gains *= 1 / (1 + (low / _HERTZ) ** order) / (1 + (_HERTZ / high) ** (2 * order)) + 1e-8
        return gains

    def _spec_augment(self, power: Floats, draw: Draw) -> None:
        """Only a mild frequency mask: the network is small for its data."""
        if draw.chance(0.3):
            start = draw.index(FRONTEND.bands)
            bands = power[:, start : start + 1 + draw.index(6)]
            bands[...] = 0.1 * bands.mean()


def _decaying(values: NDArray[Any], decay: float) -> NDArray[Any]:
    """A one-pole filter along the first axis, in place. Each pass doubles the length of its response."""
    delay = 1
    while delay < len(values) and decay**delay > 1e-5:
        values[delay:] += decay**delay * values[:-delay]
        delay *= 2
    return values


def _chime(random: np.random.Generator) -> Floats:
    """One to three struck or beeped notes."""
    rate, notes = FRONTEND.sample_rate, []
    for _ in range(random.integers(1, 4)):
        times = np.arange(int(random.uniform(0.08, 0.4) * rate)) / rate
        partials = random.uniform(350, 2_000) * np.array([1, 2, random.uniform(2.4, 3.6)])
        tone = random.random(3) ** [0, 2, 3] @ np.sin(2 * np.pi * partials[:, None] * times)
        notes.append(tone * np.exp(-times * random.uniform(0, 20)))
    return 0.1 * np.concatenate(notes).astype(np.float32)
