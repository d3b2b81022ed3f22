"""Simulated listening conditions, which models are fitted in and scored in.

Audio is mono float32 at full scale 1. Levels are RMS, in dB relative to full scale.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats, faded
from ehtnn.errors import UsageError
from ehtnn.inference.vad import speech_segments

SPEECH_DBFS, FLOOR_DBFS = -26.0, -66.0
SCENE_SECONDS = 8.0
BLOCK_SECONDS = 30
_SILENT_RMS = 1e-4  # Three steps of 16-bit audio: raising that to a talker's level would only make noise.
_FADE_SECONDS = 0.005
_FIRST_REFLECTION_SECONDS = 0.0025
_PINK_SECONDS = 20


@dataclass(frozen=True)
class Scene:
    """What is added to a phrase. Vary one with `dataclasses.replace`."""

    name: str
    noise_snr_db: float | None = None
    speech_snr_db: float | None = None
    """How far below the phrase lie continuous noise, and continuous speech by others."""
    room: tuple[float, float] | None = None
    """RT60 in seconds, and the direct-to-reverberant ratio in dB."""
    seconds_before: float = 0.0
    seconds_after: float = 0.0
    """Of speech at the phrase's own level, with no pause between."""

    @property
    def needs_speech(self) -> bool:
        return self.speech_snr_db is not None or self.seconds_before + self.seconds_after > 0


SCENES = (
    Scene("alone"),
    Scene("noise", noise_snr_db=10),
    Scene("far", noise_snr_db=18, room=(0.5, -3)),
    Scene("television", speech_snr_db=10),
    Scene("run-on", seconds_after=1.5),
    Scene("mid-sentence", seconds_before=1.5, seconds_after=1.5),
)
NEGATIVE_SCENES = SCENES[:4]


class Placed(NamedTuple):
    """A scene's audio, and the seconds at which the phrase starts and ends in it."""

    samples: Floats
    start: float
    end: float


class Mixer:
    """Puts phrases and negatives into scenes. The same sources, seed and calls give the same audio.

    `noise` and `speech` are recordings at `sample_rate`, and are held in memory. The speech must not hold
    the phrases. With no noise, synthetic pink noise is used. With no speech, a scene that needs some
    raises `UsageError`.
    """

    def __init__(
        self,
        noise: Iterable[Floats] = (),
        speech: Iterable[Floats] = (),
        *,
        sample_rate: int = 16_000,
        seed: int = 0,
    ) -> None:
        self.sample_rate, self._random = sample_rate, np.random.default_rng(seed)
        self._noise = _Loop(noise) or _Loop([pink_noise(_PINK_SECONDS, sample_rate, self._random)])
        self._speech, self._spans = _talker(speech, sample_rate)

    def reseed(self, seed: int) -> None:
        """Make what follows independent of the calls so far."""
        self._random = np.random.default_rng(seed)

    def can_make(self, scene: Scene) -> bool:
        return bool(self._speech) or not scene.needs_speech

    def place(self, phrase: Floats, scene: Scene, seconds: float = SCENE_SECONDS) -> Placed:
        """One phrase, already trimmed, in the middle of `seconds` of a scene.

        A phrase that would fill more than half of it makes the scene longer.
        """
        self._check(scene)
        rate, size = self.sample_rate, round(seconds * self.sample_rate)
        size = max(size, len(phrase) + size // 2)
        start = (size - len(phrase)) // 2
        end = start + len(phrase)
        parts = [faded(at_level(phrase), _FADE_SECONDS * rate)]
        if before := min(start, round(scene.seconds_before * rate)):
            parts.insert(0, self._sentence(self._any_span()[1] - before, before))
        if after := min(size - end, round(scene.seconds_after * rate)):
            parts.append(self._sentence(self._any_span()[0], after))
        near = self._in_room(np.concatenate(parts), scene)[: size - start + before]
        samples = self._background(size, scene, int(self._random.integers(2**40)))
        samples[start - before :][: len(near)] += near
        return Placed(np.clip(samples, -1, 1, out=samples), start / rate, end / rate)

    def play(self, recordings: Iterable[Floats], scene: Scene) -> Iterator[Floats]:
        """Negatives, end to end, as the near talker of a scene: as many samples come out as went in.

        Each recording is brought to the level of a phrase, at most `BLOCK_SECONDS` at a time, so memory
        is flat if a long one is given in blocks. Background and reverberation run on across the joins.
        """
        self._check(scene)
        at, tail = int(self._random.integers(2**40)), np.zeros(0, np.float32)
        for recording in filter(len, recordings):
            for block in np.array_split(recording, -(-len(recording) // (BLOCK_SECONDS * self.sample_rate))):
                near = self._in_room(at_level(block), scene)
                near[: len(tail)] += tail
                samples = self._background(len(block), scene, at) + near[: len(block)]
                at, tail = at + len(block), near[len(block) :]
                yield np.clip(samples, -1, 1, out=samples)

    def _check(self, scene: Scene) -> None:
        if not self.can_make(scene):
            raise UsageError(f"The scene {scene.name!r} needs recordings of other speech.")

    def _any_span(self) -> tuple[int, int]:
        return self._spans[self._random.integers(len(self._spans))]

    def _sentence(self, at: int, size: int) -> Floats:
        return faded(at_level(self._speech.excerpt(at, size)), _FADE_SECONDS * self.sample_rate)

    def _in_room(self, samples: Floats, scene: Scene) -> Floats:
        if scene.room is None:
            return samples
        return reverberate(samples, room_response(*scene.room, self.sample_rate, self._random))

    def _background(self, size: int, scene: Scene, at: int) -> Floats:
        samples = self._random.standard_normal(size, np.float32)
        samples *= np.float32(10 ** (FLOOR_DBFS / 20))
        for source, snr_db in ((self._noise, scene.noise_snr_db), (self._speech, scene.speech_snr_db)):
            if snr_db is not None:
                samples += at_level(source.excerpt(at, size), SPEECH_DBFS - snr_db)
        return samples


class _Loop:
    """Recordings at one level, end to end, for ever."""

    def __init__(self, recordings: Iterable[Floats]) -> None:
        parts = [at_level(item) for item in recordings if _rms(item) > _SILENT_RMS]
        self._samples = np.concatenate([np.zeros(0, np.float32), *parts])

    def __len__(self) -> int:
        return len(self._samples)

    def excerpt(self, at: int, size: int) -> Floats:
        first = self._samples[at % len(self) :][:size]
        return np.concatenate([first, np.resize(self._samples[: size - len(first)], size - len(first))])


def _talker(recordings: Iterable[Floats], sample_rate: int) -> tuple[_Loop, list[tuple[int, int]]]:
    """The recordings trimmed and joined, and the longer half of the spans in which they do not pause."""
    parts, spans, size = [], [], 0
    for recording in recordings:
        found = speech_segments(recording, sample_rate)
        first, last = found[0][0], found[-1][1]
        if _rms(recording[first:last]) > _SILENT_RMS:
            parts.append(recording[first:last])
            spans += [(size + start - first, size + end - first) for start, end in found]
            size += last - first
    return _Loop(parts), sorted(spans, key=lambda span: span[1] - span[0])[len(spans) // 2 :]


def at_level(samples: Floats, dbfs: float = SPEECH_DBFS) -> Floats:
    """A copy, with no DC offset, whose RMS is `dbfs`. Silence stays silent."""
    rms = _rms(samples)
    if rms <= _SILENT_RMS:
        return np.zeros(len(samples), np.float32)
    return (samples - samples.mean()) * np.float32(10 ** (dbfs / 20) / rms)


def _rms(samples: Floats) -> float:
    return float(samples.std()) if len(samples) else 0.0


def room_response(rt60: float, drr_db: float, sample_rate: int, random: np.random.Generator) -> Floats:
    """Polack's model, with unit energy: the direct path, then noise that falls by 60 dB in `rt60` seconds."""
    seconds = np.arange(round(rt60 * sample_rate)) / sample_rate
    response = random.standard_normal(len(seconds)) * 10 ** (-3 * seconds / rt60)
    response[seconds < _FIRST_REFLECTION_SECONDS] = 0
    response[0] = np.linalg.norm(response) * 10 ** (drr_db / 20)
    return (response / np.linalg.norm(response)).astype(np.float32)


def reverberate(samples: Floats, response: Floats) -> Floats:
    """The full convolution, by overlap-add, scaled to the energy that `samples` had."""
    size = 1 << (4 * len(response) - 1).bit_length()
    step, length = size - len(response) + 1, len(samples) + len(response) - 1
    # With norm="forward" NumPy stays in float32, which is several times faster.
    spectrum = np.fft.rfft(response, size, norm="forward")
    result = np.zeros(len(samples) + size, np.float32)
    for at in range(0, len(samples), step):
        block = np.fft.rfft(samples[at : at + step], size, norm="forward")
        result[at : at + size] += np.fft.irfft(block * spectrum, size, norm="forward")
    return result[:length] * np.float32(np.linalg.norm(samples) / (np.linalg.norm(result) or 1))


def pink_noise(seconds: float, sample_rate: int, random: np.random.Generator) -> Floats:
    """Equal power in each octave above 50 Hz, at no particular level."""
    size = round(seconds * sample_rate)
    spectrum, hertz = np.fft.rfft(random.standard_normal(size)), np.fft.rfftfreq(size, 1 / sample_rate)
    return np.fft.irfft(spectrum * (hertz >= 50) / np.sqrt(np.maximum(hertz, 50)), size).astype(np.float32)
