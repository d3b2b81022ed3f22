import numpy as np
import pytest

from ehtnn.creating.augmentation import FRONTEND
from ehtnn.creating.scenes import pink_noise
from ehtnn.streaming.proposers.gate import Gate
from helpers import RATE
from keywords import VOICES, WAKE, hiss, said

BLOCK = 3_840
SIZE = 100 * BLOCK
TIMES = np.arange(SIZE) / RATE
HUM = sum(0.03 / n * np.sin(2 * np.pi * 50 * n * TIMES) for n in (1, 2, 3)).astype(np.float32)
BACKGROUNDS = {
    "hiss": hiss(SIZE / RATE, 0.003),
    "loud hiss": hiss(SIZE / RATE, 0.1),
    "hum": HUM + hiss(SIZE / RATE, 1e-4),
    "hum and hiss": HUM + hiss(SIZE / RATE, 0.003),
    "fan": 0.01 * pink_noise(SIZE / RATE, RATE, np.random.default_rng(0)),
    "zeros": np.zeros(SIZE, np.float32),
}


def activity(samples):
    gate = Gate(FRONTEND)
    return np.array([gate.is_active(samples[at : at + BLOCK + 240]) for at in range(0, len(samples), BLOCK)])


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_it_closes_in_steady_noise(name):
    assert activity(BACKGROUNDS[name])[10:].mean() <= 0.05


@pytest.mark.parametrize(
    ("name", "level"), [("hiss", 0.003), ("hum", 0.002), ("hum and hiss", 0.003), ("zeros", 1e-4)]
)
def test_it_opens_at_the_onset_of_speech_that_is_no_louder_than_the_background(name, level):
    for number, voice in enumerate(VOICES):
        samples, speech = BACKGROUNDS[name][: 30 * BLOCK].copy(), said(WAKE, voice)
        start = 20 * BLOCK + 450 * number
        samples[start : start + len(speech)] += speech * (level / speech.std())
        assert activity(samples)[20:22].any(), voice


def test_running_speech_never_becomes_the_background():
    speech = np.concatenate([said(None, voice) for voice in VOICES])[: 80 * BLOCK]
    assert activity(speech + hiss(len(speech) / RATE))[40:].mean() > 0.9


def test_it_follows_a_background_that_starts_and_stops():
    quiet, loud = hiss(5, 1e-3)[: 20 * BLOCK], BACKGROUNDS["loud hiss"]
    after = quiet.copy()
    after[2 * BLOCK :][: len(said(WAKE))] += said(WAKE) / 20
    active = activity(np.concatenate([quiet, loud, after]))
    assert active[20] and active[80:120].mean() <= 0.05 and active[122:124].any()
