"""Killed processes, full disks and damaged caches."""

import errno
import os
import resource
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ehtnn
from ehtnn.cli.main import main
from ehtnn.corpora import Clip
from ehtnn.writing import write_bytes
from ehtnn_exporter.trained import load_trained
from ehtnn_trainer import DataError, Recipe, train
from ehtnn_trainer.data.sample_cache import SampleCache, cache_folder
from ehtnn_trainer.runs.run_folder import CHECKPOINT_FOLDER, new_run
from helpers import RATE, command, tone, write_tones

SETTINGS = {
    "family": "cnn",
    "steps": 300,
    "width": 0.25,
    "batch_size": 8,
    "from_scratch": True,
    "refit": False,
}
OPTIONS = [f"--set={key}={str(value).lower()}" for key, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    train(write_tones(folder / "data", 1, 0.4, ["a", "b"]), folder / "run", Recipe(**SETTINGS))
    return folder


@contextmanager
def room_for(file_bytes):
    """Past this size, a write fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and CHECKPOINT_FOLDER not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def weights(run):
    networks = load_trained(run / "float").networks.values()
    return np.concatenate([array.ravel() for network in networks for array in network.get_weights()])


@pytest.mark.usefixtures("tflite_only")
def test_a_killed_training_resumes_and_ends_with_the_same_weights(first, tmp_path, caplog):
    with subprocess.Popen(command("train", first / "data", "-o", tmp_path, *OPTIONS)) as process:
        while not [*tmp_path.glob(f"{CHECKPOINT_FOLDER}/{'?' * 16}")] and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert contents(tmp_path) == {}
    caplog.set_level("INFO", "ehtnn")
    train(first / "data", tmp_path, Recipe(**SETTINGS))
    assert "Resuming" in caplog.text and not (tmp_path / CHECKPOINT_FOLDER).exists()
    np.testing.assert_array_equal(weights(tmp_path), weights(first / "run"))


@pytest.mark.usefixtures("tiny_cnn")
def test_a_disk_that_fills_at_any_point_leaves_the_earlier_run_whole(first, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def attempt():
        arguments = ["train", str(first / "data"), "-o", str(run), "--overwrite", *OPTIONS, "--steps=2"]
        return CliRunner().invoke(main, arguments)

    run = shutil.copytree(first / "run", tmp_path / "run")
    with room_for(150_000):
        assert "File too large" in attempt().stderr
    assert contents(run) == contents(first / "run")
    for step in ("ehtnn_exporter.export._write", "ehtnn_trainer.evaluation.report.page.write_text"):
        with monkeypatch.context() as patch:
            patch.setattr(step, fail)
            assert "No space left on device. Free some room" in attempt().stderr
        assert contents(run) == contents(first / "run")
    (checkpoint,) = run.glob(f"{CHECKPOINT_FOLDER}/{'?' * 16}")
    checkpoint.write_bytes(checkpoint.read_bytes()[:5_000])
    assert "checkpoint is damaged" in attempt().stderr
    assert ehtnn.load(run).manifest.provenance["steps"] == 2


def test_two_trainings_do_not_share_a_folder(tmp_path):
    with (
        new_run(tmp_path, False),
        pytest.raises(DataError, match="Another training"),
        new_run(tmp_path, False),
    ):
        pass


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    write_bytes(tmp_path / "a", b"old")
    with room_for(10), pytest.raises(OSError, match=f"{tmp_path}/a"):
        write_bytes(tmp_path / "a", bytes(20))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_cache_is_never_stale_or_partial_and_forgets_what_is_not_used(tmp_path, monkeypatch):
    def cached(rate=RATE):
        entry = SampleCache().of_file([Clip(file, "a")], rate)
        return entry.read(slice(0, entry.length))

    monkeypatch.setenv("EHTNN_CACHE", str(tmp_path / "cache"))
    file = tmp_path / "a.wav"
    for label in ("low", "high"):  # Of one size, and with the same time stamps.
        soundfile.write(file, tone(label), RATE)
        os.utime(file, (0, 0))
        with room_for(1_000), pytest.raises(OSError):
            cached()
        np.testing.assert_allclose(cached(), tone(label), atol=3e-4)
    assert len(cached(2 * RATE)) == 2 * len(cached())
    for entry in cache_folder().glob("*.v*"):
        entry.write_bytes(entry.read_bytes()[:-100])
    np.testing.assert_allclose(cached(), tone("high"), atol=3e-4)
    for entry in cache_folder().glob("*.v*"):  # Damage that keeps the length.
        content = entry.read_bytes()
        entry.write_bytes(content[:2_000] + bytes(2_000) + content[4_000:])
    np.testing.assert_allclose(cached(), tone("high"), atol=3e-4)
    assert len([*cache_folder().iterdir()]) == 4
    for entry in cache_folder().iterdir():
        os.utime(entry, (0, 0) if entry.name != "last-cleared" else None)
    cached()
    os.utime(cache_folder() / "last-cleared", (0, 0))
    SampleCache()
    assert len([*cache_folder().glob("*.v*")]) == 1
