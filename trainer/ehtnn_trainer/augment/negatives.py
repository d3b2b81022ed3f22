"""Examples of "anything else" for a user who has recorded only their commands.

Synthetic words give variety, but a network could tell them by their voices. So the user's own recordings
are also made into things that are not commands: played backwards, cut short, and joined to each other.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

import ehtnn_models
from ehtnn.audio.samples import Floats, faded
from ehtnn.bundle.manifest import Mode, VadSettings
from ehtnn.corpora import Clip
from ehtnn.inference.vad import speech_span
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN
from ehtnn_trainer.augment.background import speech_segments
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording, decode, from_samples

OTHER_WORDS = Path(ehtnn_models.__file__).parent / "general" / "other-words.opus"
_MADE_A_RECORDING, _MOST_MADE = 20, 1_200
_NOISES = 60
_FADE = SAMPLE_RATE // 50
_LONG_PHRASE_SECONDS = 0.55


def other_words() -> list[Recording]:
    """Long recordings of synthetic words, with a pause after each."""
    return decode([Clip(OTHER_WORDS, UNKNOWN)], SAMPLE_RATE)[0]


def default_negatives(training: Sequence[Recording], mode: Mode, seed: int) -> list[Recording]:
    random, window = np.random.default_rng(seed), round(mode.window_seconds * SAMPLE_RATE)
    recordings = [item for item in training if item.label not in RESERVED_LABELS]
    made = islice(_not_commands(recordings, random), min(_MADE_A_RECORDING * len(recordings), _MOST_MADE))
    noises = [synthetic.noise(window, 0.02, random) for _ in range(_NOISES)]
    return [
        *(segment for words in other_words() for segment in speech_segments(words, mode, VadSettings())),
        *from_samples(list(made), Clip(Path("made from recordings"), UNKNOWN)),
        *from_samples(noises, Clip(Path("synthetic noise"), SILENCE)),
    ]


def _not_commands(recordings: Sequence[Recording], random: np.random.Generator) -> Iterator[Floats]:
    """Only what cannot be mistaken for a command: half of one short word, for example, is left alone."""

    @lru_cache(256)
    def speech(index: int) -> Floats:
        samples = recordings[index].samples()
        start, end = speech_span(samples, SAMPLE_RATE)
        return samples[max(0, start - _FADE) : end + _FADE] / np.abs(samples).max()

    while True:
        chosen = random.integers(len(recordings), size=2).tolist()
        first, second = map(speech, chosen)
        a, b = (round(len(sound) * random.uniform(0.35, 0.6)) for sound in (first, second))
        kinds = [[first[::-1]], [second[b:], first[:a]], [first[a:][::-1], second[:b]]]
        if min(recordings[index].speech_seconds for index in chosen) >= _LONG_PHRASE_SECONDS:
            kinds += [[first[:a]], [first[a:]], [first[:a], second[:b][::-1]], [first[a:][::-1], second[b:]]]
        parts = kinds[random.integers(len(kinds))]
        yield np.pad(np.concatenate([faded(part, _FADE // 2) for part in parts]) / 2, SAMPLE_RATE // 4)
