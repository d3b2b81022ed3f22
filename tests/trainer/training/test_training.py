import json
import shutil
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ehtnn
from ehtnn.cli.main import main
from ehtnn.errors import ExportError
from ehtnn_trainer import Recipe, evaluate, train
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.networks import Network, normalise_level
from ehtnn_trainer.training import loop
from ehtnn_trainer.training.dataloader.batches import Batches
from ehtnn_trainer.training.device import _cuda_advice, start_device
from helpers import RATE, invoke_cli, json_lines, one_error, run_cli, scene, write_tones


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = run_cli("demo", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "ehtnn-demo", result


def test_the_demo_trains_reports_and_streams(demo):
    _, result = demo
    for phrase in (
        "held-out speakers",
        "macro recall",
        "macro F1",
        "worst class",
        "largest class",
        "Try next",
    ):
        assert phrase in result.stdout
    assert [line.split()[2] for line in result.stdout.splitlines() if line.endswith("%)")] == [
        "close", "play", "eye", "you", "way", "wow", "ear"
    ]  # fmt: skip
    assert "through tensorflow" in result.stderr
    assert "WARNING" not in result.stderr


@pytest.mark.parametrize("engine", ["litert", "onnx"])
def test_the_default_model_knows_even_its_rarest_word_in_new_voices(demo, tmp_path, engine):
    synthetic.write_corpus(tmp_path, dict.fromkeys(synthetic.DEMO_COUNTS, 15), range(500, 540), seed=1)
    scores = evaluate(ehtnn.load(demo[0] / "run/model", engine=engine), tmp_path).scores
    assert scores.accuracy > 0.9
    assert scores.worst_class_recall > 0.6


def test_a_bundle_tells_how_it_was_made_but_not_from_what(demo):
    text = (demo[0] / "run/model/manifest.json").read_text()
    assert json.loads(text)["provenance"].keys() >= {"recipe", "training_clips", "held_out_float", "export"}
    assert "voice" not in text and "ehtnn-demo" not in text
    assert sorted(path.name for path in (demo[0] / "run").iterdir()) == ["float", "model", "report.html"]


def test_a_moved_run_exports_without_its_data(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("EHTNN_CACHE", str(tmp_path))
    run = shutil.copytree(demo[0] / "run", tmp_path / "run")
    options = ["-o", tmp_path / "m.zip", "--format", "onnx", "--precision", "float32", "--label-mix", "wow=2"]
    result = invoke_cli("export", run, *options)
    assert "same child at n1" in result.stdout and "recall of wow" in result.stdout
    events = json_lines(
        run_cli("listen", "--model", options[1], "--input", demo[0] / "recording.wav", "--json")
    )
    assert events[0]["label"] == "eye"
    manifest = ehtnn.load(options[1]).manifest
    assert "held_out_float" not in manifest.provenance
    tree = manifest.trees["label"]
    assert tree.label_mix["wow"] == 2 and any(tree.decisions["n0"].offsets)


def test_nothing_is_overwritten_unasked(demo):
    folder, _ = demo
    assert "--overwrite" in one_error(run_cli("train", folder / "data", "-o", folder / "run"))
    assert "own folder" in one_error(run_cli("train", folder / "data", "-o", folder / "data"))
    assert "not a model" in one_error(run_cli("export", folder / "run", "-o", folder / "data", "--overwrite"))


def tiny_network():
    def trunk(spectrogram):
        x = keras.layers.Conv2D(8, (3, 40), activation="relu")(normalise_level(spectrogram))
        return keras.layers.BatchNormalization(momentum=0.8)(x)

    return Network(trunk, lambda features: keras.layers.Conv2D(8, 1)(features))


def test_200_classes_train_from_a_read_only_folder_and_each_label_stays_text(tmp_path):
    labels = ["None", "NA", "007", "café", "<b>", "=1+1", "../x", *(f"word {n}" for n in range(193))]
    (data := tmp_path / "data").mkdir()
    rows = [(f"{n}.wav", labels[n % 200], "me") for n in range(400)]
    for n in range(400):
        soundfile.write(
            data / f"{n}.wav", np.hanning(3_200) * np.sin(np.arange(3_200) * (n + 20) / 200), RATE
        )
    (data / "clips.csv").write_text("\n".join(map(",".join, [("path", "label", "speaker"), *rows])), "utf-8")
    data.chmod(0o555)
    before = {file: file.stat().st_mtime_ns for file in (data, *data.iterdir())}
    result = train(
        data,
        tmp_path / "run",
        Recipe(family="cnn", steps=3, from_scratch=True, refit=False),
        network=tiny_network(),
    )
    assert sorted(ehtnn.load(result.bundle).labels) == sorted(labels)
    assert any("too few speakers" in note for note in result.notes)
    assert "&lt;b&gt;" in result.report.read_text("utf-8")
    assert before == {file: file.stat().st_mtime_ns for file in (data, *data.iterdir())}


@pytest.mark.usefixtures("tflite_only")
def test_the_same_seed_gives_the_same_model(tmp_path):
    data = write_tones(tmp_path / "data", 1, 0.4, ["a", "b"])
    (tmp_path / "small.toml").write_text("width = 0.25\nsteps = 5\nbatch_size = 8\nseed = 9\nrefit = false\n")
    weights = []
    for run, seed in enumerate("112"):
        options = ["-o", f"{tmp_path}/{run}", "--config", f"{tmp_path}/small.toml", "--seed", seed]
        result = CliRunner().invoke(
            main, ["train", str(data), "--from-scratch", "--set=family=cnn", *options]
        )
        assert result.exit_code == 0, result.output
        network = keras.saving.load_model(tmp_path / str(run) / "float/stage0.keras")
        weights.append(np.concatenate([array.ravel() for array in network.get_weights()]))
    assert np.array_equal(weights[0], weights[1])
    assert not np.array_equal(weights[0], weights[2])


def test_sentences_with_a_users_own_network_and_an_interruption(tmp_path, monkeypatch):
    data = write_tones(tmp_path / "data", 7, 5, ["café", "=1+1", "<b>"])
    recipe = Recipe(
        family="cnn",
        tree=["<b>", ["café", "=1+1"]],
        steps=150,
        batch_size=16,
        learning_rate=0.02,
        refit=False,
    )
    steps, make = [], Batches.__getitem__

    def interrupt_once(batches, step):
        steps.append(step)
        if steps.count(9) == 1 and step == 9:
            raise KeyboardInterrupt
        return make(batches, step)

    monkeypatch.setattr(Batches, "__getitem__", interrupt_once)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_CHECKPOINT_STEPS", 1)
        train(data, tmp_path / "run", recipe, network=tiny_network())
    assert not (tmp_path / "run/model").exists()
    made = len(steps)
    result = train(data, tmp_path / "run", recipe, network=tiny_network())
    assert steps[made] == 9
    model = ehtnn.load(result.bundle)
    assert (model.manifest.mode.kind, len(model.manifest.stages)) == ("utterances", 2)
    assert model.classify(scene(12, {3: "mid"}, length=8), sample_rate=RATE).label == "=1+1"
    assert result.held_out.scores.accuracy == 1


@pytest.mark.parametrize(("failure", "kept"), [(KeyboardInterrupt, False), (ExportError, True)])
@pytest.mark.usefixtures("tflite_only")
def test_training_outlasts_an_export_that_is_interrupted_or_fails(tmp_path, monkeypatch, failure, kept):
    def fail(*arguments, **options):
        raise failure

    arguments = (
        write_tones(tmp_path / "data", 1, 0.4, ["a", "b"]),
        tmp_path / "run",
        Recipe(family="cnn", steps=3, from_scratch=True, refit=kept),
    )
    with monkeypatch.context() as patch, pytest.raises(failure):
        patch.setattr("ehtnn_exporter.export.export", fail)
        train(*arguments, network=tiny_network())
    assert (tmp_path / "run/float").exists() == kept
    if not kept:
        monkeypatch.setattr(keras.Model, "train_on_batch", fail)
        assert ehtnn.load(train(*arguments, network=tiny_network()).bundle).labels == ("a", "b")


@pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script")
def test_an_unused_gpu_is_warned_of(tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Pretend 4000'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for system, advice in (("win32", "WSL 2"), ("linux", ".[gpu]")):
        caplog.clear()
        monkeypatch.setattr("ehtnn_trainer.training.device.sys", SimpleNamespace(platform=system))
        assert start_device(0) == "CPU, through tensorflow"
        assert "Pretend 4000" in caplog.text and advice in caplog.text
    assert "jax[cuda12]" in _cuda_advice("jax")
    caplog.clear()
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: ["gpu"])
    monkeypatch.setattr(
        "tensorflow.config.experimental.get_device_details", lambda gpu: {"device_name": "P4"}
    )
    assert start_device(0) == "P4, through tensorflow" and "Pretend" not in caplog.text
