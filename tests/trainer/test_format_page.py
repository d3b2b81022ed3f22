"""A reader written from docs/bundle-format.md alone: it imports nothing of ehtnn's."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from ai_edge_litert.interpreter import Interpreter

from helpers import COMMANDS, PROJECT, TEN_COMMANDS, json_lines, run_cli

BUNDLE = PROJECT / "models/ehtnn_models/commands/bundle"
MANIFEST = json.loads((BUNDLE / "manifest.json").read_bytes())


def as_format_2(manifest):
    if manifest["format_version"] == 2:
        return manifest
    mode = dict(manifest["mode"])
    proposer = {"kind": "vad", "pause_seconds": mode.pop("pause_seconds", 0.2)}
    sure, detector = mode.pop("sure_confidence", 0), {"threshold": mode.pop("min_confidence")}
    if mode["kind"] == "events":
        proposer["immediate_confidence"] = sure
    else:
        mode["unsure_below"] = sure
    return manifest | {"format_version": 2, "mode": mode, "proposer": proposer, "detector": detector}


def spectrogram(samples, settings):
    assert [settings[key] for key in ("padding", "mel_scale", "mel_norm", "log")] == [
        "none",
        "htk",
        "none",
        "ln",
    ]
    size = settings["fft_size"]
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[:: settings["hop_size"]]
    power = np.abs(np.fft.rfft(frames * (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size)))) ** 2
    ends = 2595 * np.log10(1 + np.array([settings["min_hz"], settings["max_hz"]]) / 700)
    edges = 700 * (10 ** (np.linspace(*ends, settings["bands"] + 2) / 2595) - 1)
    hertz = np.arange(size // 2 + 1) * settings["sample_rate"] / size
    triangles = np.array([np.interp(hertz, edges[b : b + 3], [0, 1, 0]) for b in range(settings["bands"])])
    return np.log(np.maximum(power @ triangles.T, settings["floor"]))


def output(stage_name, output_name, window):
    stage = MANIFEST["stages"][stage_name]
    source = stage["input"]
    if "frontend" in source:
        frames = spectrogram(window, MANIFEST["frontends"][source["frontend"]])
        start = (len(frames) - source["max_frames"]) // 2
        tensor = frames[None, start : start + source["max_frames"], :, None]
    else:
        tensor = output(source["stage"], source["output"], window)
    engine = Interpreter(str(BUNDLE / stage["files"]["tflite"]["path"]))
    engine.allocate_tensors()
    engine.set_tensor(engine.get_input_details()[0]["index"], tensor.astype(np.float32))
    engine.invoke()
    return engine.get_tensor(engine.get_output_details()[stage["outputs"].index(output_name)]["index"])


def route(window):
    (tree,) = MANIFEST["trees"].values()
    at, confidence = {"node": tree["root"]}, 1.0
    while "node" in at:
        node = tree["nodes"][at["node"]]
        odds = np.exp(
            (output(node["stage"], node["output"], window)[0] + node["offsets"]) / node["temperature"]
        )
        is_gate = node["rule"] == "gate"
        child = int(odds[1] / odds.sum() >= node["threshold"]) if is_gate else odds.argmax()
        at, confidence = node["children"][child], confidence * odds[child] / odds.sum()
    return at["label"], confidence


def detect(candidates, detector):
    """From (label, confidence, end)."""
    last_end = {}
    for label, confidence, end in candidates:
        threshold = detector.get("label_thresholds", {}).get(label, detector["threshold"])
        is_refractory = end <= last_end.get(label, -np.inf) + detector.get("refractory_seconds", 0.5)
        if confidence >= threshold and label not in ("_silence_", "_unknown_") and not is_refractory:
            last_end[label] = end
            yield label


def test_it_passes_the_self_test():
    size = round(MANIFEST["mode"]["window_seconds"] * 16_000)
    p, t, test = np.arange(size) / size, np.arange(size) / 16_000, MANIFEST["self_test"]
    sound = sum(a * np.sin(2 * np.pi * t * (f0 + (f1 - f0) * p / 2)) for f0, f1, a in test["sweeps"])
    for name, node in MANIFEST["trees"]["label"]["nodes"].items():
        logits = output(node["stage"], node["output"], np.sin(np.pi * p) ** 2 * sound)[0]
        assert np.abs(logits - test["logits"]["tflite"][name]).max() <= test["tolerance"]


def ten_commands():
    """As 1.5 s clips, shaped (10, samples)."""
    samples, rate = soundfile.read(TEN_COMMANDS)
    return np.pad(samples, (0, 2 * rate))[: 15 * rate].reshape(10, -1)


def classify(clip):
    mode = MANIFEST["mode"]
    size = round(mode.get("focus_seconds", mode["window_seconds"]) * 16_000)
    clip = np.pad(clip, size)
    start = np.convolve(clip**2, np.hanning(size), "valid").argmax()
    return route(clip[start : start + size])


def test_it_labels_the_ten_commands():
    assert [classify(clip)[0] for clip in ten_commands()] == COMMANDS


@pytest.mark.parametrize("kind", ["events", "utterances"])
def test_it_reads_format_1_as_ehtnn_does(tmp_path, kind):
    shutil.unpack_archive(PROJECT / "tests/stored/format-1/bundle.zip", tmp_path)
    stored = json.loads((tmp_path / "manifest.json").read_bytes())
    stored["mode"] |= {"kind": kind, "pooling": "mean", "pause_seconds": 0.35}
    (tmp_path / "manifest.json").write_text(json.dumps(stored))
    ours, (theirs,) = as_format_2(stored), json_lines(run_cli("inspect", tmp_path, "--json"))
    defaults = {
        "mode": {"unsure_below": 0},
        "proposer": {"immediate_confidence": 0},
        "detector": {"label_thresholds": {}, "refractory_seconds": 0.5, "false_accepts_an_hour": {}},
    }
    for record, absent in defaults.items():
        assert absent | ours[record] == theirs[record]


def test_it_detects_what_a_stream_does(cnn_commands, tmp_path):
    detector = {"threshold": 0.5, "label_thresholds": {"up": 1}, "refractory_seconds": 4}
    folder = shutil.copytree(cnn_commands, tmp_path / "model")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"detector": detector}))
    clips = ten_commands()[[0, 0, 1, 0, 2, 1]]
    soundfile.write(tmp_path / "said.wav", clips.ravel(), 16_000)
    ours = list(detect(((*classify(clip), 1.5 * n) for n, clip in enumerate(clips)), detector))
    theirs = json_lines(run_cli("listen", "--model", folder, "--input", tmp_path / "said.wav", "--json"))
    assert ours == [event["label"] for event in theirs] == ["yes", "no", "yes", "no"]
