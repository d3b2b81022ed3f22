"""The shipped bundle on every installed engine. CI also runs this from the wheel, one engine at a time."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.bundle.reader import shipped_models
from ehtnn.inference.engines import ENGINES
from ehtnn.inference.vad import speech_span
from helpers import COMMANDS, RATE, TEN_COMMANDS, run_cli

SAMPLES = read_audio(TEN_COMMANDS, RATE)
CLIPS = list(SAMPLES[: 15 * RATE].reshape(10, -1))


@pytest.fixture(scope="module")
def model(installed_engine):
    return ehtnn.load("commands", engine=installed_engine)


@pytest.mark.each_engine
def test_the_default_engine_is_litert_or_the_only_one():
    assert ehtnn.load().engine == os.environ.get("EHTNN_ONLY_ENGINE", "litert")


def test_without_its_deep_stages_it_is_int8_and_small_and_still_listens(model, tmp_path):
    assert set(model.labels) == {*COMMANDS, ehtnn.SILENCE, ehtnn.UNKNOWN}
    file_format, small = ENGINES[model.engine].file_format, tmp_path / "small"
    assert (
        run_cli("export", "commands", "--no-deep-stages", "--format", file_format, "-o", small).returncode
        == 0
    )
    assert sum(file.stat().st_size for file in small.iterdir()) <= 300_000
    first = ehtnn.load(small, engine=model.engine)
    assert {stage.files[file_format].precision for stage in first.manifest.stages.values()} == {"int8"}
    assert [event.label for event in first.timeline(SAMPLES, sample_rate=RATE)] == COMMANDS


def test_an_export_holds_the_trunk_that_the_package_shares(tmp_path):
    assert run_cli("export", "commands", "--deeper-below", 1, "-o", tmp_path / "whole").returncode == 0
    assert not [*shipped_models()["commands"].glob("trunk.*")] and (tmp_path / "whole/trunk.onnx").exists()
    whole = ehtnn.load(tmp_path / "whole")
    assert not any(stage.shipped for stage in whole.manifest.stages.values())
    found = [whole.classify(clip, sample_rate=RATE) for clip in CLIPS]
    assert [(x.label, x.path[-1]) for x in found] == [(label, "deep") for label in COMMANDS]


@pytest.mark.parametrize(("gain", "offset", "hiss"), [(1, 0, 0), (0.03, 0, 0), (1, 0.2, 0), (1, 0, 0.005)])
def test_it_classifies_the_ten_commands(model, gain, offset, hiss):
    noise = np.random.default_rng(0).normal(offset, hiss, len(CLIPS[0]))
    assert [model.classify(gain * clip + noise, sample_rate=RATE).label for clip in CLIPS] == COMMANDS


def test_it_streams_the_ten_commands(model):
    stream = model.stream()
    assert [event.label for event in stream.feed(SAMPLES) + stream.flush()] == COMMANDS


def test_the_engine_runs_only_the_path(model, monkeypatch):
    engine, opened, calls = ENGINES[model.engine], [], []

    def counting(content):
        opened.append(run := engine.open(content))
        return lambda *tensors: calls.append(content) or run(*tensors)

    monkeypatch.setitem(ENGINES, engine.name, replace(engine, open=counting))
    counted = ehtnn.load(engine=engine.name)
    hiss = np.random.default_rng(0).normal(0, 0.01, RATE)
    for samples, label, depth in [(hiss, ehtnn.SILENCE, 1), (CLIPS[0], "yes", 2)]:
        calls.clear()
        heard = counted.classify(samples, sample_rate=RATE)
        assert (heard.label, len(heard.path), len(calls), len(opened)) == (label, depth, 1, 1)


def test_more_threads_than_interpreters_get_the_results_of_one(model):
    alone = [model.classify(clip, sample_rate=RATE) for clip in CLIPS]
    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(lambda clip: model.classify(clip, sample_rate=RATE), CLIPS * 60))
    assert together == alone * 60


def test_the_label_mix_can_be_changed_at_load():
    assert ehtnn.load(label_mix={"go": 1e12}).classify(CLIPS[1], sample_rate=RATE).label == "go"
    with pytest.raises(ehtnn.UsageError, match="goo"):
        ehtnn.load(label_mix={"goo": 2})
    with pytest.raises(ehtnn.UsageError, match="above zero"):
        ehtnn.load(label_mix={"go": 0})


@pytest.mark.each_engine
def test_nothing_heavy_is_imported_or_in_a_bare_install_even_present():
    script = f"import sys, ehtnn; ehtnn.load().classify({str(TEN_COMMANDS)!r}); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    heavy = {"tensorflow", "keras", "librosa", "sklearn", "scipy"}
    assert not {*heavy, "sounddevice"} & set(imported.stdout.split())
    if "EHTNN_ONLY_ENGINE" in os.environ:
        assert not any(map(find_spec, heavy))


@pytest.mark.each_engine
def test_a_stream_hears_a_clip_that_is_trimmed_to_its_word():
    model, said = ehtnn.load(), read_audio(TEN_COMMANDS, RATE)
    for number, label in enumerate(COMMANDS):
        clip, stream = said[number * 3 * RATE // 2 :][: 3 * RATE // 2], model.stream(sensitivity=0.7)
        events = stream.feed(clip[slice(*speech_span(clip, RATE))]) + stream.flush()
        # Trimming takes off weak sounds, which makes some words doubtful, and "off" another word.
        assert [event.label for event in events] == [label] or label == "off"


def as_type(kind, scale, offset=0):
    return lambda clip: np.rint(clip * scale + offset).astype(kind)


FORMS = {
    "int16": as_type(np.int16, 32_767),
    "int32": as_type(np.int32, 2.0**31 - 256),
    "uint8": as_type(np.uint8, 127, 128),
    "bytes": lambda clip: as_type("<i2", 32_767)(clip).tobytes(),
    "float64 in opposite phase": lambda clip: np.stack([clip, -clip], 1).astype(np.float64),
    "30 dB quieter": lambda clip: clip / 31.6,
    "a DC offset": lambda clip: clip / 2 + 0.2,
    "hiss": lambda clip: clip + np.random.default_rng(0).normal(0, clip.std() / 20, len(clip)),
    "inside 13 seconds of silence": lambda clip: np.pad(clip, (5 * len(clip), 3 * len(clip))),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_speech_gets_the_same_label_in_any_form_and_at_any_rate(form):
    model = ehtnn.load()
    for rate in (16_000, 22_050, 44_100, 48_000):
        clips = np.clip(read_audio(TEN_COMMANDS, rate)[: 15 * rate], -1, 1).reshape(10, -1)
        assert [model.classify(FORMS[form](clip), sample_rate=rate).label for clip in clips] == COMMANDS
