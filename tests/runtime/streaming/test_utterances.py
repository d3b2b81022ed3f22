import logging
import tracemalloc

import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.bundle.manifest import Mode, VadSettings
from ehtnn.inference.windows import select_windows
from helpers import RATE, scene, tone, tone_model

CAREFUL = Mode(
    "utterances", 4.0, pooling="mean", windows="trimmed", unsure_below=0.9, min_speech_seconds=1, top=2
)


def spoken(seconds, starts, length):
    """Tones that rise and fall as syllables do."""
    swell = 0.6 + 0.4 * np.sin(2 * np.pi * 4 * np.arange(seconds * RATE) / RATE)
    return scene(seconds, {}) + (swell * scene(seconds, starts, hiss=0, length=length)).astype("f")


def test_an_utterance_is_ranked_and_says_when_it_is_only_a_guess():
    model, _ = tone_model(CAREFUL)

    def heard(samples, **options):
        return model.classify(samples, sample_rate=RATE, **options)

    clear = heard(spoken(4, {1: "mid"}, length=2))
    assert (clear.label, clear.doubt, len(clear.top)) == ("mid", None, 2)
    assert heard(spoken(4, {1: "mid"}, length=2), top=0).top == ()
    assert heard(spoken(4, {1: "mid"}, length=0.4)).doubt == "too little speech"
    assert heard(spoken(4, {1: "mid", 1.0001: "high"}, length=2)).doubt == "unsure"
    assert heard(scene(4, {1: "mid"}, length=2)).doubt == "too little speech"
    assert heard(scene(4, {})).label == ehtnn.SILENCE


def test_a_stream_reports_no_utterance_from_too_little_speech(caplog):
    stream = tone_model(CAREFUL, VadSettings(0.8))[0].stream()
    sound = np.concatenate([scene(4, {2: "low"}, length=0.4), spoken(5, {1: "high"}, length=1.2)])
    with caplog.at_level(logging.INFO):
        (event,) = stream.feed(sound) + stream.flush()
    assert (event.label, event.top[0][0]) == ("high", "high") and "too little speech" in caplog.text


def test_a_trimmed_window_ends_with_the_speech():
    (window,) = select_windows(tone_model(CAREFUL)[0].manifest, scene(9, {5: "low"}, length=1))
    assert len(window) / RATE == pytest.approx(1.4, abs=0.08)


@pytest.mark.parametrize("start", [3, 131.0, 700, 1_190])
def test_a_word_anywhere_in_a_long_file_is_found_in_little_memory(tmp_path, start):
    """The second lies across the joint of two stretches of the file. The decoy is quieter."""
    samples = np.zeros(1_200 * RATE, np.int16)
    for at, word in ((start - 0.1, tone("high")), (400, tone("low", level=0.1))):
        samples[round(at * RATE) :][: len(word)] = word * 32_767
    soundfile.write(tmp_path / "long.wav", samples, RATE)
    model, _ = tone_model()
    tracemalloc.start()
    label = model.classify(tmp_path / "long.wav").label
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert label == "high" and peak < 0.7 * 4 * len(samples)
