"""A typed wake word that was added to the shipped `commands`, on synthetic speech."""

import hashlib
import shutil

import pytest
import soundfile

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.creating.scenes import at_level
from ehtnn.inference.vad import trim
from ehtnn.streaming.proposers.rows import RowProposer
from helpers import COMMANDS, PROJECT, RATE, TEN_COMMANDS, run_cli
from keywords import COMMAND, WAKE, copy_clips, edit_manifest, events_of, labels_of, room, said

CLIPS = read_audio(TEN_COMMANDS, RATE)[: 15 * RATE].reshape(10, -1)
WORDS = {label: at_level(trim(clip, RATE)) for label, clip in zip(COMMANDS, CLIPS, strict=True)}
DEFAULTS = {"sensitivity": 0.5}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return ehtnn.create(WAKE, tmp_path_factory.mktemp("with-base") / "model", model="commands").bundle


@pytest.fixture(scope="module")
def model(bundle):
    return ehtnn.load(bundle)


def test_a_command_counts_in_one_breath_with_the_wake_word_and_not_without_it(model):
    heard = [labels_of(model, room(0.5, said(WAKE), word, 1), wake=WAKE) for word in WORDS.values()]
    assert sum(labels == [WAKE, label] for labels, label in zip(heard, WORDS, strict=True)) >= 9
    assert labels_of(model, room(0.5, WORDS["stop"], 1), wake=WAKE) == []
    assert labels_of(model, room(0.5, said(WAKE), 2, WORDS["yes"], 5, WORDS["stop"], 1), wake=WAKE) == [
        WAKE,
        "yes",
    ]


@pytest.mark.parametrize("pause", [0, 2])
def test_speech_is_unknown_only_if_the_base_finds_no_command_in_it(model, pause):
    def heard(speech):
        return labels_of(model, room(0.5, said(WAKE), speech, pause), wake=WAKE, report_unknown=True)

    assert heard(said(None)) == [WAKE, ehtnn.UNKNOWN]
    assert [heard(WORDS[label]) for label in ("yes", "stop")] == [[WAKE, "yes"], [WAKE, "stop"]]


def test_with_no_wake_word_the_base_reports_what_it_does_alone(model):
    samples = room(*CLIPS)
    ours, its = (
        [(x.label, x.confidence, x.start, x.end) for x in events_of(each, samples, **DEFAULTS)]
        for each in (model, ehtnn.load())
    )
    assert ours == its and len(ours) == 10


def test_a_label_of_the_base_can_be_the_wake_word(model):
    samples = room(0.5, said(WAKE), 2, WORDS["go"], 1.5, said(WAKE), 1)
    assert labels_of(model, samples, wake="go") == ["go", WAKE]


def test_the_base_does_not_run_until_the_wake_word(model, monkeypatch):
    monkeypatch.setattr(RowProposer, "__init__", lambda *_: pytest.fail("The base was started."))
    assert labels_of(model, room(0.5, said(None), 1, WORDS["stop"], 1), wake=WAKE) == []


def test_events_do_not_depend_on_the_chunks(model):
    samples = room(0.5, WORDS["yes"], 1, said(WAKE), WORDS["stop"], 0.1)
    whole, chunked = (
        [(x.label, x.confidence, x.start, x.end) for x in events_of(model, samples, size)]
        for size in (len(samples), 333)
    )
    assert whole == chunked and [label for label, *_ in whole] == ["yes", WAKE, "stop"]


def test_clips_get_the_labels_of_both(model):
    clips = [*CLIPS, said(WAKE), said(None)]
    assert [model.classify(x, sample_rate=RATE).label for x in clips] == [*COMMANDS, WAKE, ehtnn.UNKNOWN]


def test_the_base_outlasts_an_addition_and_an_export_and_needs_no_shipped_file(bundle, tmp_path):
    larger = ehtnn.create(COMMAND, tmp_path / "larger", model=bundle)
    assert run_cli("export", larger.bundle, "-o", tmp_path / "copy.zip").returncode == 0
    copy = ehtnn.load(tmp_path / "copy.zip")
    assert labels_of(copy, room(0.5, said(COMMAND), 1.5, WORDS["yes"], 1)) == [COMMAND, "yes"]
    assert not any(stage.shipped for stage in copy.base.manifest.stages.values())


def test_a_base_behind_the_vad_also_follows_the_wake_word(tmp_path):
    assert run_cli("export", "commands", "--no-deep-stages", "-o", tmp_path / "small").returncode == 0
    model = ehtnn.load(ehtnn.create(WAKE, tmp_path / "model", model=tmp_path / "small"))
    heard = [labels_of(model, room(0.5, said(WAKE), word, 1.5), wake=WAKE) for word in WORDS.values()]
    assert sum(labels == [WAKE, label] for labels, label in zip(heard, WORDS, strict=True)) >= 7


def test_a_released_bundle_can_be_the_base_unless_it_labels_utterances(tmp_path):
    stored = PROJECT / "tests/stored/format-1/bundle.zip"
    made = ehtnn.load(ehtnn.create(WAKE, tmp_path / "new", model=stored))
    assert {*made.manifest.event_labels} == {WAKE, *ehtnn.load(stored).manifest.event_labels}
    assert run_cli("export", stored, "-o", tmp_path / "accents").returncode == 0
    edit_manifest(tmp_path / "accents", {"mode/kind": "utterances", "mode/pooling": "mean"})
    with pytest.raises(ehtnn.UsageError, match="only to a model of spoken words"):
        ehtnn.create(WAKE, tmp_path / "other", model=tmp_path / "accents")


def test_a_label_that_the_base_has_is_refused(tmp_path):
    with pytest.raises(ehtnn.UsageError, match="has a network for 'Stop'"):
        ehtnn.create(
            (), tmp_path / "new", model="commands", clips=copy_clips(tmp_path / "clips", {"Stop": WAKE})
        )
    assert not (tmp_path / "new").exists()


def test_a_false_accept_that_is_not_cured_is_named(bundle, tmp_path):
    (tmp_path / "clips/_unknown_").mkdir(parents=True)
    for name, samples in {"word": CLIPS[0], "sentence": said(None)}.items():
        soundfile.write(tmp_path / f"clips/_unknown_/{name}.wav", samples, RATE)
    (warning,) = ehtnn.create((), tmp_path / "new", model=bundle, clips=tmp_path / "clips").warnings
    assert warning.startswith("1 of the 2 clips of _unknown_ still bring an event: 'yes'.")


def test_a_base_cannot_have_a_base(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    shutil.make_archive(copy / "base", "zip", bundle)
    checksum = hashlib.sha256((copy / "base.zip").read_bytes()).hexdigest()
    with pytest.raises(ehtnn.BundleError, match=r"base\.zip is no model of this bundle's other words"):
        ehtnn.load(edit_manifest(copy, {"proposer/base/sha256": checksum}))
