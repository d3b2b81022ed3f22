import numpy as np
import pytest

from ehtnn.audio.files import read_audio
from ehtnn.creating.pronouncing import PHONES, Pronouncer
from ehtnn.inference.vad import speech_span
from ehtnn.model import shipped_trunk
from ehtnn_trainer.pretraining.alignment import align_words
from helpers import COMMANDS, RATE, TEN_COMMANDS

SAMPLES = read_audio(TEN_COMMANDS, RATE)[: 15 * RATE]


def aligned(samples, words):
    phones = [[PHONES.index(phone) + 1 for phone in Pronouncer().word(word)[0]] for word in words]
    return align_words(shipped_trunk(), samples, phones)


def test_each_word_is_found_where_it_was_said():
    said = np.array([speech_span(clip, RATE) for clip in SAMPLES.reshape(10, -1)]) / RATE
    spans = np.array([word[:2] for word in aligned(SAMPLES, COMMANDS)])
    starts, ends = (said + 1.5 * np.arange(10)[:, None]).T
    assert spans[:, 0] == pytest.approx(starts, abs=0.2)
    assert spans[:, 1] == pytest.approx(ends, abs=0.4)  # The VAD leaves out a weak last consonant.


def test_a_wrong_word_scores_lowest_and_too_many_have_no_spans():
    scores = [word.score for word in aligned(SAMPLES[: 6 * RATE], ["yes", "machine", "up", "down"])]
    assert np.argmin(scores) == 1
    assert aligned(SAMPLES[: RATE // 10], COMMANDS) == []
