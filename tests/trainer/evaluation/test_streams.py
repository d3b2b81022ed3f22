"""Scoring a model as a stream."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy.stats import chi2

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.creating.scenes import NEGATIVE_SCENES, SCENES, Mixer, Scene
from ehtnn.inference.vad import trim
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.events import Event
from ehtnn_trainer import DataError, evaluate_stream
from ehtnn_trainer.evaluation.trials import Offer, Trial, in_turns, poisson_interval, run_trial, score_point
from helpers import COMMANDS, RATE, TEN_COMMANDS, json_lines, run_cli, scene, tone_model


@pytest.fixture
def tones(tmp_path):
    """One clip in four is mislabelled."""
    for n, (label, said) in enumerate([("low", "low"), ("mid", "mid"), ("mid", "high"), ("high", "high")]):
        (tmp_path / "data" / label).mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / f"data/{label}/{n}.wav", scene(2, {0.2: said}, hiss=0), RATE)
    return tmp_path / "data"


@pytest.fixture
def commands(tmp_path):
    rows = "".join(f"{TEN_COMMANDS},{label},{1.5 * n},{1.5 * n + 1}\n" for n, label in enumerate(COMMANDS))
    (tmp_path / "t.csv").write_text(f"path,label,start,end\n{rows}")
    return tmp_path / "t.csv"


@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_the_poisson_interval(count):
    exact = chi2.ppf(0.025, 2 * count) / 2 if count else 0, chi2.ppf(0.975, 2 * count + 2) / 2
    assert poisson_interval(count) == pytest.approx(exact, abs=0.03)


def test_one_pass_gives_the_events_and_times_of_a_real_stream_at_each_sensitivity():
    model, mixer, counts = ehtnn.load(), Mixer(), {0.0: 0, 1.0: 0}
    for word in np.array_split(read_audio(TEN_COMMANDS, RATE), 10):
        placed = mixer.place(trim(word, RATE), Scene("loud", noise_snr_db=4))
        trial, first = run_trial(model, "loud", "any", placed), round(placed.start * RATE)
        for sensitivity in counts:
            stream = model.stream(sensitivity=sensitivity)
            stream.feed(placed.samples[:first])
            live = [
                (event, (at + 160) / RATE)
                for at in range(first, round((placed.end + 1.5) * RATE), 160)
                for event in stream.feed(placed.samples[at : at + 160])
            ]
            replayed = trial.reported(Detector(model.manifest, sensitivity=sensitivity))
            assert [(offer.event, offer.seconds) for offer in replayed] == live
            counts[sensitivity] += len(live)
    assert counts[0.0] < counts[1.0]


def test_a_phrase_counts_if_its_label_and_no_other_is_reported_near_it():
    def trial(label, *events):
        offers = [Offer(Event(x, 0.99, at - 0.3, at, (), {}, None), 0, at) for x, at in events]
        return Trial("alone", label, 3.0, 4.0, offers)

    trials = [
        trial("low", ("mid", 2.0), ("low", 4.1)),
        trial("low", ("low", 4.3), ("low", 5.4)),
        trial("low", ("low", 4.1), ("mid", 5.0)),
        trial("mid", ("mid", 2.9)),
        trial("_unknown_", ("mid", 4.0)),
        trial("_unknown_"),
    ]
    point = score_point(tone_model()[0].manifest, trials, [], 0.5)
    assert (point.recall, point.wrong_label, point.repeated) == (0.5, 0.25, 0.25)
    assert (point.delay_seconds, point.delay_95_seconds, point.other_words_accepted) == (0.2, 0.29, 0.5)
    assert {label: item.recall for label, item in point.labels.items()} == {"low": 2 / 3, "mid": 0}
    assert point.false_accepts_an_hour is None


def test_each_negative_goes_to_one_scene():
    turns = list(in_turns((np.full(6, n) for n in range(11)), NEGATIVE_SCENES, 10))
    assert [scene.name for scene, _ in turns] == ["alone", "noise", "far", "television", "alone", "noise"]
    assert [block[0] for _, blocks in turns for block in blocks] == list(range(11))


def test_recall_false_accepts_and_delay(tones, tmp_path):
    soundfile.write(tmp_path / "other.wav", scene(36, {5: "low", 20: "mid"}), RATE)
    result = evaluate_stream(tone_model()[0], tones, negatives=tmp_path / "other.wav", gain_db=-30)
    point, alone = result.default, result.default.scenes["alone"]
    assert list(point.scenes) == [item.name for item in SCENES]
    assert point.recall == pytest.approx(np.mean([item.recall for item in point.scenes.values()]))
    assert (alone.recall, alone.wrong_label, alone.delay_seconds) == (
        0.75,
        0.25,
        pytest.approx(0.2, abs=0.04),
    )
    assert (point.false_accepts, point.false_accepts_an_hour) == (2, pytest.approx(200))
    assert [point.labels[label].false_accepts for label in ("high", "low", "mid")] == [0, 1, 1]


def test_with_no_speech_it_says_which_scenes_are_left_out(tones):
    result = evaluate_stream(tone_model()[0], tones)
    assert list(result.default.scenes) == ["alone", "noise", "far"]
    assert "television, run-on, mid-sentence" in " ".join(result.notes)
    assert "false accepts" not in str(result)


def test_snr_sets_the_noise_scene(tones):
    quiet, loud = (evaluate_stream(tone_model()[0], tones, snr_db=(n, n)).default.scenes for n in (30, -20))
    assert loud["noise"].recall < quiet["noise"].recall == loud["alone"].recall


def test_noise_that_cannot_be_read_is_an_error(tones, tmp_path):
    (tmp_path / "noise.wav").write_text("not audio")
    with pytest.raises(DataError, match=r"noise\.wav"):
        evaluate_stream(tone_model()[0], tones, noise=tmp_path / "noise.wav")


def test_the_command_gives_the_scenes_and_a_curve(commands, tmp_path):
    soundfile.write(tmp_path / "hum.wav", scene(1, {}), RATE)
    options = "--stream", "--noise", tmp_path / "hum.wav", "--negatives", TEN_COMMANDS, "--snr", 25, 30
    (result,) = json_lines(run_cli("evaluate", commands, *options, "--json"))
    assert result["scenes"]["noise"]["recall"] >= 0.9 and len(result["scenes"]) == 6
    assert result["false_accepts"] == 10 and len(result["curve"]) == 11


def test_it_needs_no_training_library(commands, tmp_path):
    hidden = "sys.modules.update(dict.fromkeys(['keras', 'tensorflow', 'scipy', 'sklearn', 'matplotlib']))"
    program = f"import sys; {hidden}; from ehtnn.cli.main import main; main()"
    arguments = ["evaluate", commands, "--stream", "--report", tmp_path / "r.html"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)
    assert "Trade-off" in (tmp_path / "r.html").read_text()
