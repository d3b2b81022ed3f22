"""The proposer of the shipped `commands`, on synthetic speech."""

import json
import shutil

import numpy as np
import pytest

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.bundle.reader import shipped_models
from ehtnn.creating.scenes import SCENES, Mixer
from ehtnn.inference.vad import trim
from helpers import COMMANDS, PROJECT, RATE, TEN_COMMANDS

SAID = read_audio(TEN_COMMANDS, RATE)
WORDS = [trim(clip, RATE) for clip in SAID[: 15 * RATE].reshape(10, -1)]
SENTENCES = [read_audio(file, RATE) for file in sorted(PROJECT.glob("tests/speech/sentences/*.opus"))]


@pytest.fixture(scope="module")
def model():
    return ehtnn.load()


def events(model, samples, size=None, **options):
    stream, size = model.stream(**options), size or len(samples)
    found = [event for at in range(0, len(samples), size) for event in stream.feed(samples[at : at + size])]
    return found + stream.flush()


@pytest.mark.parametrize(("scene", "fewest", "most"), [(SCENES[3], 3, 10), (SCENES[5], 0, 0)])
def test_a_command_counts_beside_a_television_but_not_inside_a_sentence(model, scene, fewest, most):
    mixer, right = Mixer(speech=SENTENCES), 0
    for label, word in zip(COMMANDS, WORDS, strict=True):
        samples, start, end = mixer.place(word, scene, seconds=5)
        for event in events(model, samples):
            assert (event.label, event.start, event.end) == (
                label,
                *(pytest.approx(x, abs=0.3) for x in (start, end)),
            )
            right += 1
    assert fewest <= right <= most


def test_events_do_not_depend_on_the_chunks(model):
    whole, chunked = (
        [(x.label, x.confidence, x.start, x.end) for x in events(model, SAID, n)] for n in (None, 777)
    )
    assert whole == chunked and len(whole) == 10


def test_the_label_mix_counts():
    found = events(ehtnn.load(label_mix={"up": 1e-9}), SAID)
    assert "up" not in [event.label for event in found] and len(found) >= 9


def test_other_speech_after_a_wake_word_is_reported_as_unknown(model):
    samples = np.concatenate(
        [SAID[: 2 * RATE - RATE // 2], np.zeros(RATE // 2), SENTENCES[0], np.zeros(RATE)]
    )
    found = events(model, samples, wake="yes", report_unknown=True)
    assert [event.label for event in found] == ["yes", ehtnn.UNKNOWN]


def test_a_stage_with_other_outputs_is_refused_when_it_is_first_needed(tmp_path):
    folder = shutil.copytree(shipped_models()["commands"], tmp_path / "model")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["stages"]["listener"]["files"] = manifest["stages"]["deep"]["files"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    broken = ehtnn.load(folder)
    with pytest.raises(ehtnn.BundleError, match="deep stages"):
        events(broken, SAID)
