"""Telling speech from other sound, to choose a family of model and to give no accent to a dog."""

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.vad import voice_of
from ehtnn.spotting.trunk import Trunk

BLOCK_SECONDS = 8
"""The most that is judged at once. Long music would gather a variety of phones by chance."""
# Of a logistic regression on `speech_cues`, which benchmarks/accents/speech_weights.py fits.
_WEIGHTS = np.array([2.16, 2.32, -1.31, 4.35, 0.8, 0.62])


def phone_posteriors(trunk: Trunk, samples: Floats) -> Floats:
    """Shaped (rows, phones), without the blank. The samples are at the trunk's rate."""
    return np.exp(trunk.clip_rows(samples)[:, 1 : trunk.classes])


def speech_cues(phones: Floats, samples: Floats, sample_rate: int) -> list[float]:
    """The trunk knows English, so the cues of a voice make up for its doubt in other languages."""
    variety = (phones.max(axis=0) ** 2).sum()  # A bark or a cry repeats the same few phones.
    clarity = (phones**2).sum() / (phones.sum() + 1e-9)  # Other sounds spread a posterior over many.
    seconds, _, voiced, movement = voice_of(samples, sample_rate)
    return [np.log1p(variety), np.log(clarity + 0.01), np.log(seconds), voiced, np.log(movement + 0.01), 1]


def speech_odds(phones: Floats, samples: Floats, sample_rate: int) -> float:
    """The log odds that a few seconds of audio, with these `phone_posteriors`, are speech."""
    return float(_WEIGHTS @ speech_cues(phones, samples, sample_rate))


def holds_speech(trunk: Trunk, samples: Floats) -> bool:
    """Whether any part of the audio is speech."""
    rate = trunk.frontend.sample_rate
    blocks = np.array_split(samples, len(samples) // (BLOCK_SECONDS * rate) + 1)
    return any(speech_odds(phone_posteriors(trunk, block), block, rate) > 0 for block in blocks)
