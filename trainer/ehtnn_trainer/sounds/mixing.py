"""Windows as a stream would offer them: a sound, speech or neither, in a room. All on mel power."""

import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd
from ehtnn_trainer.augment.spectrogram import Effects
from ehtnn_trainer.data.sample_cache import cache_folder
from ehtnn_trainer.sounds.features import Codes, decode

Indices = NDArray[Any]

_LEAST_FRAMES = 8  # Of a sound in a window that bears its label.
_LOUDNESS_EXPONENT = 0.7
_STRETCH = 0.2
_CUT_CHANCE = 0.2
_FULL_SCALE_DB = 44.6  # The bands' summed power for noise at 0 dBFS.
_GAIN_DB = (-26, 0, 10)
_OTHER_PEAK_DBFS = (-50, -6)
_ROOM_CHANCE, _ROOM_DBFS, _ROOM_BELOW_PEAK_DB = 0.85, (-85, -34), (10, 30)
_ROOM_TILT_DB = (-35, 14)  # From the lowest band to the highest. White noise rises by 11.
_MUTED_CHANCE = 0.03
_HUM_CHANCE, _HUM_DB = 0.3, (-20, 10)
_SPEECH_CHANCE, _SPEECH_DB = 0.35, (-15, 6)
_SECOND_SOUND_CHANCE, _SECOND_SOUND_DB = 0.15, (-22, -8)


class Spectrograms:
    """Recordings end to end in a mapped file, and where a window may lie in each."""

    def __init__(self, recordings: Iterable[tuple[Codes, bool]], frames: int) -> None:
        """Each comes with whether it bears a label, and so whether its windows must hold its loud parts."""
        self.frames = frames
        self._centres: list[Floats] = []
        lengths, self._margin = [], frames // 2 - _LEAST_FRAMES
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            for codes, is_labelled in recordings:
                file.write(codes.tobytes())
                lengths.append(len(codes))
                loudness = decode(codes).sum(axis=1) ** _LOUDNESS_EXPONENT * is_labelled + 1e-20
                # A clip's label is weak: a bark's clip is mostly the pauses between barks.
                weights = maximum_filter1d(np.pad(loudness, self._margin), 2 * self._margin + 1)
                if not is_labelled and len(codes) > frames:  # Its windows lie wholly inside it.
                    weights[: frames - _LEAST_FRAMES] = weights[_LEAST_FRAMES - frames :] = 0
                self._centres.append(np.cumsum(weights / weights.sum(), dtype=np.float32))
            file.flush()
            self._codes = np.asarray(np.memmap(file, np.uint8, "r")).reshape(sum(lengths), -1)
        self._lengths = np.array(lengths)
        self._starts = np.cumsum(self._lengths) - self._lengths

    def cut(self, which: Indices, offsets: Floats, random: np.random.Generator) -> Floats:
        """Power at `offsets` (rows, frames) from a random centre of each recording; zero beyond its ends."""
        draws = zip(which.tolist(), random.random(len(which)).tolist(), strict=True)
        centres = np.array([self._centres[index].searchsorted(draw) for index, draw in draws], int)
        wanted = np.rint((centres - self._margin)[:, None] + offsets).astype(int)
        inside = np.clip(wanted, 0, self._lengths[which, None] - 1)
        return decode(self._codes[self._starts[which, None] + inside] * (wanted == inside)[..., None])


class Mixer:
    """Every method returns mel power shaped (windows, frames, bands)."""

    def __init__(
        self, store: Spectrograms, speech: Indices, noise: Indices, frontend: FrontEnd, strength: float
    ) -> None:
        """`speech` and `noise` are the recordings that may be laid over and under the others."""
        self._store, self._speech, self._noise = store, speech, noise
        self._effects, self._stretch = Effects(frontend, store.frames, strength), strength * _STRETCH
        self._times = np.arange(store.frames, dtype=np.float32) - (store.frames - 1) / 2
        self._bands = np.arange(frontend.bands, dtype=np.float32)

    def sounds(self, which: Indices, random: np.random.Generator) -> Floats:
        """Near their recorded level, which tells rain from a microphone's hiss. Some are under speech."""
        power = self._varied(which, random)
        power *= _ratio(random.triangular(*_GAIN_DB, len(power)))
        mixed = self._in_rooms(power, random)
        rows = np.flatnonzero(random.random(len(power)) < _SECOND_SOUND_CHANCE)
        faint = power[random.integers(len(power), size=len(rows))]
        mixed[rows] += _relative(faint, power[rows], _SECOND_SOUND_DB, random)
        if len(self._speech):
            rows = np.flatnonzero(random.random(len(power)) < _SPEECH_CHANCE)
            speech = self._varied(random.choice(self._speech, len(rows)), random)
            mixed[rows] += _relative(speech, power[rows], _SPEECH_DB, random)
        return mixed

    def others(self, which: Indices, random: np.random.Generator) -> Floats:
        """Speech and whatever else is no label, at any level."""
        power = self._varied(which, random)
        power *= _ratio(_FULL_SCALE_DB + random.uniform(*_OTHER_PEAK_DBFS, len(power))) / _peak(power)
        return self._in_rooms(power, random)

    def rooms(self, count: int, random: np.random.Generator) -> Floats:
        """Empty ones. Some start or stop within the window, as a microphone's signal does."""
        power = self._room_tone(count, random)
        self._cut_short(power, random)
        power[random.random(count) < _MUTED_CHANCE] = 0
        return power

    def _varied(self, which: Indices, random: np.random.Generator) -> Floats:
        speeds = np.exp(random.uniform(-self._stretch, self._stretch, (len(which), 1)))
        power = self._store.cut(which, speeds * self._times, random)
        self._cut_short(power, random)
        return self._effects(power, random)

    def _cut_short(self, power: Floats, random: np.random.Generator) -> None:
        """Onsets and endings, of which a long recording has too few. The loudest frame stays."""
        rows = np.flatnonzero(random.random(len(power)) < _CUT_CHANCE)
        places = self._times * random.choice([-1, 1], (len(rows), 1))
        loudest = np.take_along_axis(places, power[rows].sum(axis=2).argmax(axis=1)[:, None], 1)
        edge = random.uniform(np.maximum(loudest + 3, self._times[_LEAST_FRAMES]), self._times[-1] + 3)
        power[rows] *= (places < edge)[..., None]

    def _in_rooms(self, power: Floats, random: np.random.Generator) -> Floats:
        tone, count = self._room_tone(len(power), random), len(power)
        loudest = _peak(power) / _ratio(random.uniform(*_ROOM_BELOW_PEAK_DB, count))
        present = (random.random(count) < _ROOM_CHANCE)[:, None, None]
        return power + tone * (present * np.minimum(1, loudest / _mean(tone)))

    def _room_tone(self, count: int, random: np.random.Generator) -> Floats:
        """From white to brown noise, some with mains hum or a fan's whine; or the user's own noise."""
        bands, tone = self._bands, self._effects.hiss(count, random)
        tone *= _ratio(random.uniform(*_ROOM_TILT_DB, count)) ** (bands / bands[-1])
        tone *= self._effects.colours(count, 0.8, random)
        hum = np.exp(-3 * np.abs(bands - len(bands) * random.random((count, 1, 1), np.float32) ** 4))
        tone += _relative(hum, tone, _HUM_DB, random) * (random.random((count, 1, 1)) < _HUM_CHANCE)
        if len(self._noise):
            own = random.choice(self._noise, count // 3)
            tone[: len(own)] = self._store.cut(own, self._times, random)
        return tone * (_ratio(_FULL_SCALE_DB + random.uniform(*_ROOM_DBFS, count)) / _mean(tone))


def _relative(power: Floats, to: Floats, decibels: tuple[int, int], random: np.random.Generator) -> Floats:
    return power * (_ratio(random.uniform(*decibels, len(power))) * _mean(to) / _mean(power))


def _ratio(decibels: NDArray[Any]) -> Floats:
    return (10 ** (decibels / 10)).astype(np.float32)[:, None, None]


def _mean(power: Floats) -> Floats:
    return power.sum(axis=(1, 2), keepdims=True) / power.shape[1] + np.float32(1e-12)


def _peak(power: Floats) -> Floats:
    return power.sum(axis=2, keepdims=True).max(axis=1, keepdims=True) + np.float32(1e-12)
