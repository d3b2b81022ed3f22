"""Typed and enrolled models, in synthetic voices. `evaluate` and the benchmarks measure their accuracy."""

import shutil

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ehtnn
from ehtnn.cli.main import main
from ehtnn.creating import vocabulary
from ehtnn.creating.pretrained import SHIPPED_TRUNK
from ehtnn.spotting.templates import pooled
from helpers import RATE, TEN_COMMANDS, scene
from keywords import (
    COMMAND,
    SPEECH,
    VOICES,
    WAKE,
    copy_clips,
    edit_manifest,
    events_of,
    labels_of,
    room,
    said,
)


@pytest.fixture(autouse=True)
def in_a_new_folder_with_few_examples(tmp_path, monkeypatch, enrolled_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(vocabulary, "_EXAMPLES", 0)


def made(*phrases, output="new", **options):
    return ehtnn.load(ehtnn.create(phrases, output, **options))


def phones_of(model):
    return {(phrase.label, " ".join(phrase.phones)) for phrase in model.manifest.proposer.phrases}


def recall(model, phrase, label=None, voices=VOICES):
    return np.mean(
        [model.classify(said(phrase, x), sample_rate=RATE).label == (label or phrase) for x in voices]
    )


def confidence(model, label, samples):
    return dict(model.classify(samples, sample_rate=RATE, top=9).top)[label]


def run_create(*arguments):
    result = CliRunner().invoke(main, ["create", *map(str, arguments)])
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exc_info
    return result


@pytest.mark.each_engine
def test_typed_phrases_label_clips_and_streams():
    model = made(WAKE, COMMAND, "stop")
    assert model.labels == ("_unknown_", WAKE, COMMAND, "stop")
    assert min(recall(model, WAKE), recall(model, COMMAND), recall(model, None, "_unknown_")) >= 0.75
    assert recall(model, "stop") >= 0.5
    streams = [labels_of(model, room(0.5, said(COMMAND, voice), 0.5), sensitivity=1) for voice in VOICES]
    assert streams.count([COMMAND]) >= 5


def test_the_same_text_gives_the_same_model():
    one, other = made(WAKE, output="one"), made(WAKE, output="other.zip")
    assert one.manifest.proposer.phrases == other.manifest.proposer.phrases
    assert np.array_equal(one.arrays["phrase0"], other.arrays["phrase0"])


def test_fewer_false_accepts_take_a_higher_threshold():
    loose, strict = (ehtnn.create(["play music", "turn it on"], f"at{x}", false_accepts=x) for x in (5, 0.01))
    assert all(a.threshold <= b.threshold for a, b in zip(loose.phrases, strict.phrases, strict=True))
    assert (
        sum(strict.false_accepts_an_hour.values())
        <= 0.011
        < sum(loose.false_accepts_an_hour.values())
        <= 5.01
    )


def test_it_prints_the_phones_and_warns_of_weak_phrases():
    result = run_create(WAKE, "go", "lights on", "light on", "zorblax", "-o", "my model")
    assert result.exit_code == 0
    assert "HH EY K IH CH AH N" in result.stdout and "G OW (between pauses)" in result.stdout
    assert "ehtnn listen --model 'my model'" in result.stdout
    short, alike = (line for line in result.stderr.splitlines() if line.startswith("Warning"))
    assert "'go'" in short and WAKE not in short and "'lights on' and 'light on'" in alike
    assert '--pronounce "zorblax=Z ' in result.stderr


def test_pronunciations_can_be_given(tmp_path):
    (tmp_path / "words.dict").write_text("aus AO1 F\nlicht L IH K T\n")
    options = [
        "--pronounce",
        "Licht=l ay1 t s",
        "--pronounce",
        "кухня=K IH CH AH N",
        "--lexicon",
        "words.dict",
    ]
    assert run_create("Licht aus", "hey Кухня", *options, "-o", "new").exit_code == 0
    model = ehtnn.load("new")
    assert phones_of(model) == {("Licht aus", "L AY T S AO F"), ("hey Кухня", "HH EY K IH CH AH N")}
    assert recall(model, COMMAND, "Licht aus") >= 0.75


def test_a_pronunciation_that_no_phrase_uses_is_named():
    pronunciations = {"Straße": "SH T R AA S AH", "kitchn": "K IH CH IH N"}
    (warning,) = ehtnn.create("hey kitchen straße", pronunciations=pronunciations).warnings
    assert "'kitchn' was not used" in warning


def test_another_letter_case_or_spacing_is_the_same_label():
    assert made("Hey  Kitchen ", WAKE).manifest.event_labels == ("Hey Kitchen",)


def test_five_recordings_serve_for_other_voices(enrolled):
    assert min(recall(enrolled, label, voices=VOICES[5:]) for label in (WAKE, COMMAND)) > 0.6
    assert recall(enrolled, None, "_unknown_") > 0.8


def test_a_label_needs_no_spelling(tmp_path):
    model = made(clips=copy_clips(tmp_path / "clips", {"台所": WAKE}, VOICES[:3]))
    ((_, phones),) = phones_of(model)
    assert len({*phones.split()} & {"HH", "EY", "K", "IH", "CH", "AH", "N"}) >= 4
    assert labels_of(model, room(1, said(WAKE), 1, said(COMMAND), 1, said(None))) == ["台所"]


def test_recordings_with_no_speech_still_make_a_model(tmp_path):
    for label, length in {"low": 0.4, "high": 0.06}.items():
        (tmp_path / "clips" / label).mkdir(parents=True)
        soundfile.write(tmp_path / "clips" / label / "1.wav", scene(length, {0: label}, length=length), RATE)
    assert {*made(clips="clips").manifest.event_labels} == {"low", "high"}


def test_labels_are_added_to_a_model_and_its_own_are_kept(enrolled, enrolled_folder, tmp_path):
    model = made("play music", model=enrolled_folder, clips=copy_clips(tmp_path / "clips", {"halt": "stop"}))
    assert {*model.manifest.event_labels} == {WAKE, COMMAND, "play music", "halt"}
    assert phones_of(enrolled) < phones_of(model)
    assert np.array_equal(model.arrays["phrase0"], enrolled.arrays["phrase0"])
    assert min(recall(model, WAKE), recall(model, "stop", "halt")) >= 0.6


def test_one_more_recording_does_not_undo_an_enrolled_label(enrolled, enrolled_folder, tmp_path):
    """The new recording is of other words, so it shares nothing with the earlier ones."""
    tuned = made(model=enrolled_folder, clips=copy_clips(tmp_path / "clips", {WAKE: "stop"}, VOICES[:1]))
    assert phones_of(enrolled) < phones_of(tuned)
    assert recall(tuned, WAKE) >= recall(enrolled, WAKE) - 1 / len(VOICES)
    assert recall(tuned, "stop", WAKE, VOICES[:1]) == 1


def test_a_label_that_is_said_in_two_ways_is_found_in_both(tmp_path):
    clips = copy_clips(tmp_path / "clips", {"either": WAKE}, VOICES[:3])
    for voice in VOICES[3:6]:
        shutil.copy(SPEECH / "phrases" / COMMAND / f"{voice}.opus", clips / "either")
    audio = room(1, said(WAKE), 1, said(COMMAND, VOICES[3]), 1)
    assert labels_of(made(clips=clips), audio) == ["either", "either"]


def test_templates_alone_tell_labels_apart_in_another_voice(enrolled):
    spotter = enrolled.spotter
    for label in (WAKE, COMMAND):
        rows = spotter.trunk.clip_rows(said(label, VOICES[6]))
        (vector,) = pooled(rows[None], spotter.trunk.classes)
        ratios = {name: vector @ template for name, template in spotter.templates.items()}
        assert ratios[label] > 0 and ratios[label] == max(ratios.values())


def test_an_overlong_recording_is_counted(tmp_path):
    clips = copy_clips(tmp_path / "clips", {WAKE: WAKE}, VOICES[:3])
    shutil.copy(TEN_COMMANDS, clips / WAKE)
    result = run_create("--clips", clips, "-o", "commands")
    assert "left out for lasting over 6 s: 1" in result.stderr and "--model ./commands" in result.stdout


def test_a_model_can_replace_its_own_base(keyword_bundle):
    assert "stop" in made("stop", model=keyword_bundle, output=keyword_bundle, overwrite=True).labels


def test_clips_tune_a_typed_phrase_to_how_it_is_said(tmp_path):
    base = made("hey chicken", COMMAND, output="base")
    tuned = made(model="base", clips=copy_clips(tmp_path / "clips", {"Hey Chicken": WAKE}))
    assert tuned.labels == base.labels
    before, after = ([confidence(x, "hey chicken", said(WAKE, v)) for v in VOICES] for x in (base, tuned))
    assert np.median(after) > 2 * np.median(before)


def test_saved_false_accepts_are_cured(tmp_path):
    """With a phone left out, and no rival, the typed phrase also accepts another."""
    base = made("lights", output="base", pronunciations={"lights": "L AY T S AO"}, false_accepts=20)
    mistakes = [room(1, said(COMMAND, voice), 1) for voice in VOICES]
    saved = [event.samples for samples in mistakes for event in events_of(base, samples, sensitivity=0.5)]
    assert len(saved) >= 4
    (tmp_path / "events/_unknown_").mkdir(parents=True)
    for number, samples in enumerate(saved):
        soundfile.write(tmp_path / f"events/_unknown_/{number}.wav", samples, RATE)
    cured = made(model="base", clips="events", false_accepts=20)
    assert cured.labels == base.labels
    assert sum(len(events_of(cured, samples, sensitivity=0.5)) for samples in mistakes) <= len(saved) // 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs from 1 to 1,000 labels"),
        ([f"light {n}" for n in range(1_001)], "needs from 1 to 1,000 labels"),
        ([""], "nothing to pronounce"),
        (["?!"], "nothing to pronounce"),
        (["привет"], "Cannot pronounce 'привет'"),
        (["_unknown_"], "cannot be a label"),
        (["on " * 100], "cannot be a label"),
        (["kitchen " * 10], "over 48 phones"),
        (["right", "write"], "pronounced alike"),
        (["go", "--pronounce", "go"], "WORD=PHONES"),
        (["go", "--pronounce", "go=G QQ"], "'QQ', given for 'go', is not a phone"),
        (["go", "--lexicon", "none.dict"], "Cannot read the lexicon"),
        (["go", "--false-accepts", "0"], "above 0"),
        (["go", "--false-accepts", "nan"], "above 0"),
        (["go", "--trunk", "."], "is no trunk"),
        (["go", "--model", "none"], "none does not exist"),
        (["--clips", "none"], "none"),
        (["--clips", "."], "no labelled audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(tmp_path, arguments, message):
    result = run_create(*arguments, "-o", "new")
    assert result.exit_code and message in result.stderr.splitlines()[-1]
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("label", "write", "message"),
    [
        ("go", lambda path: shutil.copy(TEN_COMMANDS, path), "Put one phrase in each file"),
        ("go", lambda path: path.write_text("text"), "No usable clip is left for: go"),
        ("go", lambda path: soundfile.write(path, np.zeros(RATE), RATE), "No usable clip is left for: go"),
        ("_unknown_", lambda path: shutil.copy(TEN_COMMANDS, path), "needs from 1 to 1,000 labels"),
    ],
)
def test_unusable_clips_are_refused(tmp_path, label, write, message):
    (tmp_path / "clips" / label).mkdir(parents=True)
    write(tmp_path / "clips" / label / "1.ogg")
    result = run_create("--clips", "clips", "-o", "new")
    assert result.exit_code == 1 and message in result.stderr


def test_nothing_is_replaced_unless_it_is_a_model_and_that_is_asked(keyword_bundle, tmp_path):
    assert "--overwrite" in run_create("go", "-o", keyword_bundle).stderr
    assert "left alone" in run_create("go", "-o", tmp_path, "--overwrite").stderr
    assert run_create("привет", "-o", keyword_bundle, "--overwrite").exit_code == 1
    assert WAKE in ehtnn.load(keyword_bundle).labels


def test_a_model_from_another_trunk_is_refused(keyword_bundle):
    other = "onnx" if ehtnn.load(keyword_bundle).engine != "onnx" else "tflite"
    edit_manifest(keyword_bundle, {f"stages/trunk/files/{other}/sha256": "0" * 64})
    assert "made on another trunk" in run_create("go", "--model", keyword_bundle, "-o", "new").stderr


@pytest.mark.parametrize("name", ["negatives.npz", "prior.npz"])
@pytest.mark.parametrize(
    "harm", [lambda path: path.write_bytes(b"PK"), lambda path: np.savez(path, other=[1])]
)
def test_a_damaged_trunk_folder_is_refused(tmp_path, name, harm):
    harm(shutil.copytree(SHIPPED_TRUNK, tmp_path / "trunk") / name)
    result = run_create("go", "--trunk", "trunk", "-o", "new")
    assert result.exit_code == 1 and name in result.stderr
