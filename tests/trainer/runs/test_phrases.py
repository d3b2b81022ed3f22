"""`train` on spoken labels, with synthetic speech."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.bundle.manifest import HELD_OUT_SCORES
from ehtnn.bundle.reader import SHIPPED_TRUNK
from ehtnn_exporter.packing import repack
from ehtnn_trainer import Recipe, evaluate, train, update
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.runs import updating
from ehtnn_trainer.runs.preparing import prepare
from ehtnn_trainer.trees.user_tree import as_nested
from helpers import PROJECT, motor, run_cli, without, write_sounds

pytestmark = pytest.mark.usefixtures("few_negatives")

SPEECH = PROJECT / "tests/speech"
PHRASES = SPEECH / "phrases"


def copied(folder, *labels):
    for label in labels:
        shutil.copytree(PHRASES / label, folder / label)
    return folder


def prepared(data, **settings):
    return prepare(Sources.of(data), Recipe(**settings))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """By the command, with no Keras."""
    folder = tmp_path_factory.mktemp("phrases")
    copied(folder / "clips", "lights on", "stop")
    soundfile.write(folder / "room.wav", np.random.default_rng(0).normal(0, 0.01, 16_000 * 40), 16_000)
    options = ["--negatives", str(SPEECH / "sentences"), "--noise", "room.wav", "--set", "refit=false"]
    result = run_cli("train", "clips", "-o", "run", *options, cwd=folder, env=without(folder, "keras"))
    assert result.returncode == 0, result.stderr
    return folder, result


def test_speech_gets_phrases_with_no_flag_and_no_keras(trained):
    folder, result = trained
    model = ehtnn.load(folder / "run/model")
    assert model.manifest.spots_phrases and model.manifest.formats == ("tflite", "onnx")
    rates = model.manifest.detector.false_accepts_an_hour
    assert rates.keys() == {"lights on", "stop"} and rates["lights on"] <= 0.5
    assert ("over the 1 aimed at" in result.stdout) == (sum(rates.values()) > 1.2)
    assert "expected false accepts an hour" in result.stdout
    assert "Too short or too common" in result.stdout + result.stderr
    assert "lights on" in (folder / "run/report.html").read_text("utf-8")
    assert model.manifest.provenance[HELD_OUT_SCORES]["classes"][ehtnn.UNKNOWN]["recall"] == 1


def test_the_run_evaluates_streams_and_exports(trained, tmp_path):
    folder, _ = trained
    repack(folder / "run/model", tmp_path / "model.zip", ["onnx"], lambda manifest: manifest, overwrite=False)
    model, data = ehtnn.load(tmp_path / "model.zip"), copied(tmp_path / "clips", "lights on", "stop")
    (data / "_silence_").mkdir()
    soundfile.write(data / "_silence_/a.wav", np.random.default_rng(1).normal(0, 0.01, 16_000), 16_000)
    assert evaluate(model, data).scores.accuracy == 1
    found = [event.label for clip in (data / "lights on").iterdir() for event in model.timeline(clip)]
    assert set(found) == {"lights on"} and 4 < len(found) <= 8


@pytest.mark.usefixtures("few_examples")
def test_an_update_adds_a_label_and_takes_a_label_mix(trained, tmp_path):
    folder, _ = trained
    settings = {"label_mix": {"stop": 4, "_unknown_": 10, "_silence_": 2}, "trunk": SHIPPED_TRUNK}
    result = update(folder / "run", tmp_path / "run", copied(tmp_path / "more", "hey kitchen"), settings)
    manifest = ehtnn.load(result.bundle).manifest
    assert manifest.trees["label"].label_mix == {
        "_unknown_": 10,
        "hey kitchen": 0.5,
        "lights on": 0.5,
        "stop": 2,
    }
    assert result.changes["hey kitchen"].before is None
    assert result.false_accepts_an_hour["hey kitchen"] < 0.5 / 3 / 2
    assert str(SHIPPED_TRUNK) not in (result.bundle / "manifest.json").read_text("utf-8")


def test_an_update_that_adds_a_sound_gets_the_family_that_a_fresh_run_would(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(updating, "make_scored_run", lambda ready, *_, **__: ready.family.name)
    assert (
        update(trained[0] / "run", tmp_path / "run", write_sounds(tmp_path / "more", {"fan": motor})) == "cnn"
    )


@pytest.mark.parametrize("settings", [{"from_scratch": True}, {"mode": "utterances"}, {"family": "cnn"}])
def test_settings_keep_the_small_cnn(settings):
    assert prepared(PHRASES, **settings).family.name == "cnn"


@pytest.mark.parametrize(
    ("tree", "below"),
    [
        ("flat", ["a", "b", "c"]),
        ("binary", [["c", "b"], "a"]),
        ([["_silence_", "c"], ["_unknown_", ["a", "b"]]], ["c", ["a", "b"]]),
        (["b", ["a", "c"]], ["b", ["a", "c"]]),
    ],
)
def test_the_tree_options_arrange_the_labels_below_the_root(tree, below):
    ready = prepared(PHRASES, tree=tree, family="phrases")
    dataset = replace(ready.dataset, split=replace(ready.dataset.split, training=[]))
    roots = ready.family.trees(replace(dataset, generated={"a": 9, "b": 3, "c": 1, "_silence_": 2}))
    assert as_nested(roots["label"]) == ["_unknown_", below]


def test_a_trunk_is_checked_before_any_work(tmp_path):
    with pytest.raises(ehtnn.BundleError, match="is no trunk"):
        train(PHRASES, tmp_path / "run", Recipe(trunk=tmp_path))
    with pytest.raises(RecipeError, match="steps has no effect"):
        train(PHRASES, tmp_path / "run", Recipe(trunk=SHIPPED_TRUNK, steps=5))
    with pytest.raises(RecipeError, match="one label column"):
        train(PHRASES, tmp_path / "run", Recipe(trunk=SHIPPED_TRUNK, mode="utterances"))
