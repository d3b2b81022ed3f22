"""A reader written from docs/bundle-format.md alone: it imports nothing of ehtnn's."""

import json

import numpy as np
import soundfile
from ai_edge_litert.interpreter import Interpreter

from helpers import COMMANDS, PROJECT, TEN_COMMANDS

BUNDLE = PROJECT / "models/ehtnn_models/commands/bundle"
MANIFEST = json.loads((BUNDLE / "manifest.json").read_bytes())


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


def label_of(window):
    (tree,) = MANIFEST["trees"].values()
    at = {"node": tree["root"]}
    while "node" in at:
        node = tree["nodes"][at["node"]]
        odds = np.exp(
            (output(node["stage"], node["output"], window)[0] + node["offsets"]) / node["temperature"]
        )
        is_gate = node["rule"] == "gate"
        at = node["children"][int(odds[1] / odds.sum() >= node["threshold"]) if is_gate else odds.argmax()]
    return at["label"]


def test_it_passes_the_self_test():
    size = round(MANIFEST["mode"]["window_seconds"] * 16_000)
    p, t, test = np.arange(size) / size, np.arange(size) / 16_000, MANIFEST["self_test"]
    sound = sum(a * np.sin(2 * np.pi * t * (f0 + (f1 - f0) * p / 2)) for f0, f1, a in test["sweeps"])
    for name, node in MANIFEST["trees"]["label"]["nodes"].items():
        logits = output(node["stage"], node["output"], np.sin(np.pi * p) ** 2 * sound)[0]
        assert np.abs(logits - test["logits"]["tflite"][name]).max() <= test["tolerance"]


def test_it_hears_the_ten_commands():
    samples, rate = soundfile.read(TEN_COMMANDS)
    mode, labels = MANIFEST["mode"], []
    size = round(mode.get("focus_seconds", mode["window_seconds"]) * rate)
    for clip in np.pad(samples, (0, 2 * rate))[: 15 * rate].reshape(10, -1):
        clip = np.pad(clip, size)
        start = np.convolve(clip**2, np.hanning(size), "valid").argmax()
        labels.append(label_of(clip[start : start + size]))
    assert labels == COMMANDS
