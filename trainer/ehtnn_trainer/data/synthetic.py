"""A small synthetic corpus for the demo and the tests: vowel glides from a formant synthesiser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from ehtnn.audio.samples import Floats
from ehtnn.tree import SILENCE, UNKNOWN

RATE = 16_000
# The first three formants of each vowel, in hertz.
_VOWELS = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (270, 2290, 3010),
    "o": (500, 850, 2410),
    "u": (300, 800, 2240),
    "r": (490, 1350, 1690),
}
_BANDWIDTHS = np.array([90, 120, 170])
WORDS = {"eye": "aai", "you": "iuu", "way": "ueei", "ear": "iirr", "wow": "uaau"}
_OTHER_WORDS = ("aa", "ee", "ii", "oo", "rr", "oro", "iaa", "ara", "roo", "eo", "iei", "ooa")
DEMO_COUNTS = {"eye": 160, "you": 80, "way": 40, "ear": 24, "wow": 16, UNKNOWN: 100, SILENCE: 40}


@dataclass(frozen=True)
class Voice:
    pitch_hz: float
    formant_scale: float

    @staticmethod
    def numbered(number: int) -> "Voice":
        random = np.random.default_rng(number)
        return Voice(random.uniform(90, 230), random.uniform(0.92, 1.15))


def say(label: str, voice: Voice, random: np.random.Generator) -> Floats:
    """One utterance, with no silence around it."""
    vowels = str(random.choice(_OTHER_WORDS)) if label == UNKNOWN else WORDS[label]
    progress = np.linspace(0, 1, round(RATE * random.uniform(0.35, 0.6)))
    targets = np.array([_VOWELS[vowel] for vowel in vowels]) * voice.formant_scale
    targets *= random.normal(1, 0.03, targets.shape)
    pitch = voice.pitch_hz * (1.1 - random.uniform(0.05, 0.3) * progress)
    harmonics = np.arange(1, int(4_000 / pitch.max()))[:, None]
    gain = np.zeros((len(harmonics), len(progress)))
    for track, bandwidth, level in zip(targets.T, _BANDWIDTHS, (1, 0.5, 0.2), strict=True):
        formant = np.interp(progress, np.linspace(0, 1, len(track)), track)
        gain += level / (1 + ((harmonics * pitch - formant) / bandwidth) ** 2)
    wave = (gain * np.sin(harmonics * 2 * np.pi * np.cumsum(pitch) / RATE)).sum(axis=0)
    wave *= np.abs(np.sin(np.pi * progress)) ** 0.4
    return (wave * random.uniform(0.1, 0.6) / np.abs(wave).max()).astype(np.float32)


def noise(size: int, level: float, random: np.random.Generator) -> Floats:
    """Hiss or rumble."""
    smoothed = np.convolve(random.standard_normal(size), np.ones(random.integers(1, 12)), "same")
    return (level * smoothed / smoothed.std()).astype(np.float32)


def one_second_clip(label: str, voice: Voice, random: np.random.Generator) -> Floats:
    clip = noise(RATE, random.uniform(0.0005, 0.004), random)
    sound = noise(RATE, 0.02, random) if label == SILENCE else say(label, voice, random)
    start = random.integers(RATE - len(sound) + 1)
    clip[start : start + len(sound)] += sound
    return clip


def write_corpus(folder: Path, counts: Mapping[str, int], voices: range = range(40), seed: int = 0) -> None:
    """A folder for each label, with each voice's number in the file names."""
    random = np.random.default_rng(seed)
    for label, count in counts.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            number = voices[random.integers(len(voices))]
            clip = one_second_clip(label, Voice.numbered(number), random)
            soundfile.write(folder / label / f"voice{number}_nohash_{index}.wav", clip, RATE)


def recording(labels: Sequence[str], voice: Voice, seed: int = 0) -> Floats:
    """The words over faint noise, one every one and a half seconds, from the first second on."""
    random = np.random.default_rng(seed)
    samples = noise(RATE + len(labels) * 3 * RATE // 2, 0.002, random)
    for index, label in enumerate(labels):
        sound, start = say(label, voice, random), RATE + index * 3 * RATE // 2
        samples[start : start + len(sound)] += sound
    return samples
