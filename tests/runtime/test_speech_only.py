import numpy as np
import pytest

from ehtnn.audio.files import read_audio
from ehtnn.bundle.manifest import VadSettings
from ehtnn.bundle.manifest_json import parse_manifest
from helpers import PROJECT, RATE, TONES, knocks, motor, scene, tone_model


@pytest.fixture(scope="module")
def model():
    """It windows audio as `accents` does, and its nodes give a label to anything."""
    manifest = parse_manifest((PROJECT / "models/ehtnn_models/accents/bundle/manifest.json").read_bytes())
    return tone_model(manifest.mode, VadSettings(0.8))[0]


def labels(model, sound):
    samples = scene(len(sound) / RATE + 3, {}, hiss=3e-4)
    samples[RATE : RATE + len(sound)] += sound
    streamed = [event.label for event in model.timeline(samples, sample_rate=RATE)]
    return model.classify(samples, sample_rate=RATE).label, streamed


def test_anything_but_speech_is_silence(model):
    random = np.random.default_rng(0)
    tune = scene(6, {0.35 * n: random.choice(list(TONES)) for n in range(16)}, hiss=0, length=0.25)
    throbbing = motor(4, random) * np.abs(np.sin(np.arange(4 * RATE) / 1_500))
    for sound in (tune, throbbing, np.tile(knocks(1, random), 4)):
        assert labels(model, sound) == ("_silence_", [])


def test_speech_keeps_its_label_also_after_a_long_noise(model):
    for file in sorted((PROJECT / "tests/speech/sentences").iterdir())[:3]:
        speech = read_audio(file, RATE)
        label, streamed = labels(model, speech)
        assert label in TONES and streamed
    assert labels(model, np.append(motor(20, np.random.default_rng(0)), speech))[0] in TONES
