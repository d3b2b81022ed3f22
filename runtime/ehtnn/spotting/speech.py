"""Telling speech from other sound, by the phones that the trunk finds in it."""

from math import prod
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.spotting.trunk import Trunk

_BLOCK_SECONDS = 8
_LEAST_SCORE = 0.75


class Phones(NamedTuple):
    variety: float
    """About how many different phones are there. A bark or a cry repeats the same few."""
    clarity: float
    """The mean posterior of a phone where there is one. Other sounds spread theirs over many phones."""


def phones_in(trunk: Trunk, samples: Floats) -> Phones:
    """For a few seconds of audio at the trunk's rate."""
    return phones_of(np.exp(trunk.clip_rows(samples)[:, : trunk.classes]))


def phones_of(posteriors: Floats) -> Phones:
    """From posteriors shaped (rows, classes), with the blank first."""
    phones = posteriors[:, 1:]
    return Phones(float((phones.max(axis=0) ** 2).sum()), float((phones**2).sum() / (phones.sum() + 1e-9)))


def holds_speech(trunk: Trunk, samples: Floats) -> bool:
    """Whether any part of the audio is speech. Long music would gather a variety of phones by chance."""
    blocks = np.array_split(samples, len(samples) // (_BLOCK_SECONDS * trunk.frontend.sample_rate) + 1)
    return any(prod(phones_in(trunk, block)) >= _LEAST_SCORE for block in blocks)
