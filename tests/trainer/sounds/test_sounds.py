import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.bundle.manifest import SlidingSettings
from ehtnn.tree import Node
from ehtnn_trainer import Recipe, evaluate_stream, train, update
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.evaluation import streams
from ehtnn_trainer.evaluation.trials import run_trial
from ehtnn_trainer.runs.preparing import prepare
from ehtnn_trainer.sounds.features import NEGATIVES, decode, encode, load_negatives
from ehtnn_trainer.sounds.mixing import Spectrograms
from ehtnn_trainer.sounds.thresholds import calibrate_detector
from helpers import PROJECT, RATE, TEN_COMMANDS, knocks, motor, scene, tone, write_sounds


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_sounds(tmp_path_factory.mktemp("sounds"), {"motor": motor, "knock": knocks})


@pytest.fixture(scope="module")
def run(data):
    train(data, data.parent / "sounds-run", Recipe(steps=200, batch_size=32, refit=False))
    return data.parent / "sounds-run"


@pytest.fixture(scope="module")
def speech():
    return read_audio(TEN_COMMANDS, RATE)


def in_a_room(sound, seconds=20):
    samples = scene(seconds, {}, hiss=5e-4)
    samples[3 * RATE :][: len(sound)] += sound
    return samples


@pytest.mark.parametrize("engine", ["litert", "onnx"])
def test_a_steady_sound_is_reported_while_it_lasts_and_a_short_one_too(run, engine):
    model, random = ehtnn.load(run, engine=engine), np.random.default_rng(99)
    samples = in_a_room(motor(12, random))
    assert [event.label for event in model.stream().feed(samples[: 5 * RATE])] == ["motor"]
    (event,) = model.timeline(samples, sample_rate=RATE)
    assert [event.start, event.duration] == pytest.approx([3, 12], abs=0.6)
    assert [x.label for x in model.timeline(in_a_room(knocks(1, random)), sample_rate=RATE)] == ["knock"]


def test_speech_and_empty_rooms_are_no_label_and_speech_hides_no_sound(run, speech):
    model = ehtnn.load(run)
    rooms = [scene(10, {}, hiss=level) for level in (0, 1e-4, 3e-3)]
    assert [model.timeline(samples, sample_rate=RATE) for samples in (speech, *rooms)] == [[]] * 4
    assert model.classify(speech[:RATE], sample_rate=RATE).label == "_unknown_"
    sound = motor(len(speech) / RATE, np.random.default_rng(98))
    mixed = sound + speech * (sound.std() / speech.std()) / 2
    assert [event.label for event in model.timeline(mixed, sample_rate=RATE)] == ["motor"]


def test_a_stream_is_scored_from_each_sounds_onset_at_its_own_level_and_under_speech(
    run, tmp_path, monkeypatch
):
    def noting(model, scene, label, placed):
        levels[label, scene] = placed.samples[round(placed.start * RATE) : round(placed.end * RATE)].std()
        return run_trial(model, scene, label, placed)

    random, levels = np.random.default_rng(97), {}
    clips = {"motor": motor(6, random), "knock": knocks(3, random), "_silence_": scene(2, {}, hiss=3e-4)}
    for label, samples in clips.items():
        (tmp_path / label).mkdir()
        soundfile.write(tmp_path / label / "1.wav", samples, RATE)
    monkeypatch.setattr(streams, "run_trial", noting)
    result = evaluate_stream(ehtnn.load(run), tmp_path, speech=PROJECT / "tests/speech/sentences")
    assert [*result.default.scenes] == ["alone", "noise", "far", "television", "under speech"]
    alone = result.default.scenes["alone"]
    assert (alone.recall, alone.repeated, alone.other_words_accepted) == (1, 0, 0)
    assert 0.2 < alone.delay_seconds < alone.delay_95_seconds < 2
    assert levels["motor", "alone"] == pytest.approx(clips["motor"].std(), rel=0.05)
    assert "2 clips and 1 of other sounds" in str(result)


@pytest.mark.usefixtures("tflite_only")
def test_an_update_adds_a_sound_from_a_label_file_and_keeps_the_others(run, tmp_path):
    soundfile.write(tmp_path / "night.wav", scene(18, dict.fromkeys(range(0, 18, 3), "low"), length=2), RATE)
    (tmp_path / "night.txt").write_text("".join(f"{at}\t{at + 2}\thum\n" for at in range(0, 18, 3)))
    result = update(run, tmp_path / "next", tmp_path / "night.wav", {"update_share": 0.3})
    assert {label: x.before for label, x in result.changes.items()} == {"hum": None, "knock": 1, "motor": 1}
    random, model = np.random.default_rng(96), ehtnn.load(result.bundle)
    sounds = {"hum": tone("low", 4), "motor": motor(4, random), "knock": knocks(1, random)}
    for label, sound in sounds.items():
        assert [event.label for event in model.timeline(in_a_room(sound), sample_rate=RATE)] == [label]


def test_long_negatives_are_cut_up_and_some_are_kept_for_the_thresholds(data, speech, tmp_path):
    soundfile.write(tmp_path / "radio.wav", np.resize(speech, 160 * RATE), RATE)
    dataset = prepare(Sources.of(data, tmp_path / "radio.wav"), Recipe()).dataset
    used = [x for x in dataset.split.training + dataset.split.held_out if x.label == "_unknown_"]
    assert (len(used), len(dataset.calibration_negatives)) == (24, 8)
    assert not {x.clip.span for x in used} & {x.clip.span for x in dataset.calibration_negatives}


def test_from_scratch_uses_none_of_the_shipped_speech(data):
    assert "_unknown_" not in prepare(Sources.of(data), Recipe(from_scratch=True)).dataset.counts["label"]


def test_a_labelled_window_holds_the_loud_part_of_its_clip():
    power = np.full((500, 40), 1e-5, "f")
    power[400:405] = 1
    store, random = (
        Spectrograms([(encode(power), True), (encode(power), False)], 48),
        np.random.default_rng(0),
    )
    labelled, other = (
        store.cut(np.full(200, x), np.arange(48) - 23.5, random).max(axis=(1, 2)) for x in (0, 1)
    )
    assert np.mean(labelled > 0.9) > 0.97 and np.mean(other > 0.9) < 0.25


@pytest.mark.parametrize(("false_accepts", "raised"), [(2, set()), (3, {"a"})])
def test_only_a_label_that_keeps_firing_on_negatives_gets_a_higher_threshold(false_accepts, raised):
    root, power = Node.from_nested(["_unknown_", "a", "b"], "n"), np.full((1_200, 40), 1e-3, "f")
    for index in range(false_accepts):
        power[100 + 300 * index] = 10

    def predict(windows):
        return {"tree0": np.log(np.where(windows.max(axis=(1, 2)) > 0, [0.1, 0.8, 0.1], [0.8, 0.1, 0.1]))}

    detector, facts = calibrate_detector(predict, [root], [power], 48, SlidingSettings(), Recipe())
    assert set(detector.label_thresholds) == raised
    assert facts["false_accepts_in_it"] == (0 if raised else 2)


def test_the_shipped_negatives_are_small_and_keep_60_decibels():
    assert NEGATIVES.stat().st_size < 1_500_000
    for chunks in load_negatives():
        power = decode(chunks)
        assert 10 * np.log10(power.max() / power[power > 0].min()) == pytest.approx(57.5, abs=0.1)
