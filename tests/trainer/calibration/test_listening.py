"""Training for a model that is left listening, and scoring it as a stream."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.frontend import FrontEnd
from ehtnn.tree import Node
from ehtnn_exporter.packing import repack
from ehtnn_trainer import Recipe, train
from ehtnn_trainer.calibration.thresholds import calibrate_run, stream_thresholds, with_default_thresholds
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.runs.preparing import prepare
from ehtnn_trainer.training.dataloader.batches import Batches
from ehtnn_trainer.training.warm_start import named_weights, pretrained_weights
from helpers import COMMANDS, RATE, TEN_COMMANDS, scene, write_tones

SAID = np.pad(read_audio(TEN_COMMANDS, RATE), (0, RATE))


def word(name):
    return SAID[COMMANDS.index(name) * 3 * RATE // 2 :][: 3 * RATE // 2]


def test_a_few_takes_of_one_word_give_a_model_that_refuses_other_words(tmp_path):
    (tmp_path / "data/halt").mkdir(parents=True)
    for take in range(12):
        noisy = word("stop") + np.random.default_rng(take).normal(0, 0.002, 3 * RATE // 2)
        soundfile.write(
            tmp_path / f"data/halt/me_nohash_{take}.wav", noisy, round(RATE * (0.95 + take / 110))
        )
    result = train(tmp_path / "data", tmp_path / "run", Recipe(steps=300, refit=False))
    model = ehtnn.load(result.bundle)
    assert [(e.label, int(e.start)) for e in model.stream().feed(SAID)] == [("halt", 12)]
    assert model.classify(scene(1, {}, hiss=0.02), sample_rate=RATE).path == ("n0",)
    gate = keras.saving.load_model(tmp_path / "run/float/stage0.keras")
    np.testing.assert_equal(named_weights(gate), pretrained_weights("gate"))
    assert any("false accepts is unmeasured" in note for note in result.notes)
    assert list(result.held_out.scores.classes) == ["halt"]


@pytest.mark.usefixtures("tflite_only")
def test_labels_that_are_not_speech_get_through_the_gate(tmp_path):
    data = write_tones(tmp_path / "data", 1, 0.4, ["a", "b"])
    model = ehtnn.load(train(data, tmp_path / "run", Recipe(family="cnn", steps=300, refit=False)).bundle)
    assert [event.label for event in model.stream().feed(scene(6, {1: "mid", 3: "low"}))] == ["b", "a"]


def test_talk_is_cut_into_its_sounds_and_a_quarter_is_kept_back(tmp_path):
    data = write_tones(tmp_path / "data", 1, 0.4, ["a", "b"])
    (data / "chatter").mkdir()
    soundfile.write(data / "chatter/talk.wav", scene(80, dict.fromkeys(range(1, 80, 2), "high")), RATE)
    soundfile.write(tmp_path / "room.wav", scene(10, {}), RATE)
    dataset = prepare(
        Sources.of(data, data / "chatter", tmp_path / "room.wav"), Recipe(family="cnn", from_scratch=True)
    ).dataset
    clips = dataset.split.training + dataset.split.held_out
    assert {item.label for item in clips} == {"a", "b", "_silence_", "_unknown_"}
    middles = sorted(sum(item.clip.span) / 2 for item in clips if item.label == "_unknown_")
    assert middles == pytest.approx([start + 0.2 for start in range(1, 60, 2)], abs=0.1)
    assert [item.clip.span for item in dataset.calibration_negatives] == [(60, 80)]


def test_mining_shows_more_of_the_negatives_that_pass_for_a_command(tmp_path):
    data = write_tones(tmp_path, 1, 0.4, ["a", "_unknown_"])
    soundfile.write(data / "_unknown_/hard.wav", scene(1, {0.3: "high"}), RATE)
    recipe = Recipe(family="cnn", from_scratch=True, augmentation=0, batch_size=600)
    dataset = prepare(Sources.of(data), recipe).dataset
    clips = dataset.split.training + dataset.split.held_out
    batches = Batches(clips, [Node.from_nested(["_unknown_", "a"])], False, FrontEnd(), dataset.mode, recipe)

    def is_high(windows):
        """The tone, and not hiss, which is also strongest in the high bands."""
        spectra = windows[:, 20:30, :, 0].mean(axis=1)
        return (spectra.argmax(axis=1) > 22) & (spectra.max(axis=1) - np.median(spectra[:, 23:], axis=1) > 4)

    def shares():
        windows, targets = batches[0]
        return is_high(windows).mean(), targets["tree0"].argmax(axis=1).mean()

    before = shares()
    batches.mine(lambda windows: {"tree0": np.log(np.eye(2)[is_high(windows).astype(int)] + 1e-9)}, 1)
    assert shares()[0] > 3 * before[0] > 0 and shares()[1] == pytest.approx(before[1], abs=0.05)


def test_thresholds_are_set_by_streaming_negatives_through_the_exported_files(tmp_path):
    repack("commands", tmp_path / "model", (), Manifest.without_deep_stages, overwrite=False)
    manifest = with_default_thresholds(ehtnn.load(tmp_path / "model").manifest, [0.9], Recipe())
    for name in ("model", "float"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "manifest.json").write_text(dump_manifest(manifest))
    noisy = SAID + np.random.default_rng(0).normal(0, 0.02, len(SAID)).astype(np.float32)

    def false_accepts():
        stream = ehtnn.load(tmp_path).stream()
        return len(stream.feed(noisy) + stream.flush())

    before = false_accepts()
    negatives = [SimpleNamespace(samples=lambda: noisy, sample_rate=RATE, seconds=3_600)]
    calibrate_run(tmp_path, negatives, Recipe(false_accepts_an_hour=4))
    calibrated, in_run = (
        parse_manifest((tmp_path / x / "manifest.json").read_bytes()) for x in ("model", "float")
    )
    assert 0 < false_accepts() == calibrated.provenance["thresholds"]["false_accepts_in_it"] <= 4 < before
    assert (in_run.detector, in_run.proposer) == (calibrated.detector, calibrated.proposer)


def accepts_among(in_speech, alone=()):
    """Counts false accepts at two thresholds, from the confidences of false candidates."""
    return lambda least, sure: sum(x >= sure for x in in_speech) + sum(x >= least for x in alone)


def test_thresholds_are_the_lowest_that_keep_the_stated_rate():
    accepts = accepts_among([0.6, 0.8, 0.9, 0.95, 0.99], alone=[0.45, 0.55])
    least, sure = stream_thresholds(accepts, 2, [0.9] * 2, None)
    assert 0.45 < least < 0.47 and 0.95 < sure < 0.953 and accepts(least, sure) == 2


def test_what_is_left_of_the_rate_makes_more_commands_sure():
    assert 0.8 < stream_thresholds(accepts_among([0.8, 0.9, 0.95]), 2, [0.99] * 2, None)[1] < 0.82


def test_with_little_talk_thresholds_follow_the_takes():
    assert stream_thresholds(accepts_among([]), None, [0.7] * 2, None) == (0.63, 0.92)
    assert stream_thresholds(accepts_among([0.99]), None, [0.99] * 2, None)[1] > 0.99
