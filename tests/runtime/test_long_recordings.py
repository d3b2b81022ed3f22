import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.audio.files import read_audio
from helpers import COMMANDS, RATE, TEN_COMMANDS


@pytest.fixture(scope="module")
def model():
    return ehtnn.load()


@pytest.mark.parametrize("gap", [1, 140], ids=["near", "in another chunk"])
@pytest.mark.parametrize("order", [1, -1], ids=["first", "last"])
def test_a_command_is_found_beside_a_louder_noise(model, order, gap, tmp_path):
    random, yes = np.random.default_rng(0), read_audio(TEN_COMMANDS, RATE)[: 3 * RATE // 2]
    parts = [
        0.05 * yes / np.abs(yes).max(),
        random.normal(0, 1e-4, gap * RATE),
        random.normal(0, 0.2, 2 * RATE),
    ]
    samples = np.concatenate(parts[::order], dtype="f")
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    from_file = model.classify(tmp_path / "a.wav", top=2)
    assert (from_file.label, from_file.top[0][0], from_file.events) == ("yes", "yes", ())
    assert model.classify(samples, sample_rate=RATE).label == model.explain(samples)[0].label == "yes"


def test_a_file_of_several_commands_gets_the_most_confident_and_lists_them_all(model):
    prediction = model.classify(TEN_COMMANDS)
    assert [event.label for event in prediction.events] == COMMANDS
    assert prediction.confidence >= max(event.confidence for event in prediction.events) - 0.01
    assert model.timeline(TEN_COMMANDS) == list(prediction.events)
