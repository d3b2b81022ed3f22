"""A reader written from docs/bundle-format.md alone: it imports nothing of ehtnn's."""

import hashlib
import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from ai_edge_litert.interpreter import Interpreter
from scipy.signal import fftconvolve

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
        mode |= {"unsure_below": sure, "speech_only": mode.get("min_speech_seconds", 0) > 0}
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


def run(stage, tensor, folder=BUNDLE):
    """A stage's outputs by name, from a new state."""
    folder = BUNDLE.parents[1] / "trunk/pretrained" if stage.get("shipped") else folder
    engine = Interpreter(str(folder / stage["files"]["tflite"]["path"]))
    given, *states = engine.get_input_details()
    engine.resize_tensor_input(given["index"], tensor.shape)
    engine.allocate_tensors()
    engine.set_tensor(given["index"], tensor.astype(np.float32))
    for state in states:
        engine.set_tensor(state["index"], np.zeros((1, stage["state"]), np.float32))
    engine.invoke()
    outputs = (engine.get_tensor(item["index"]) for item in engine.get_output_details())
    return dict(zip(stage["outputs"], outputs, strict=True))


def output(reader, window, bundle=(BUNDLE, MANIFEST)):
    folder, manifest = bundle
    stage = manifest["stages"][reader["stage"]]
    source = stage["input"]
    if "frontend" not in source:
        return run(stage, output(source, window, bundle), folder)[reader["output"]]
    settings = manifest["frontends"][source["frontend"]]
    frames = spectrogram(window, settings)
    frames = frames[max(0, len(frames) - source["max_frames"]) // 2 :][: source["max_frames"]]
    missing = max(0, source["min_frames"] - len(frames))
    before = 0 if "state" in stage else missing // 2
    frames = np.pad(frames, ((before, missing - before), (0, 0)), constant_values=np.log(settings["floor"]))
    return run(stage, frames[None, :, :, None], folder)[reader["output"]]


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True)


def leaves(tree, at, window, bundle=(BUNDLE, MANIFEST), revisiting=False):
    """Each leaf's label and probability, the routed one first."""
    if "label" in at:
        return [(at["label"], 1.0)]
    node = tree["nodes"][at["node"]]
    is_gate = node["rule"] == "gate"
    temperature = 1 if revisiting and not is_gate else node["temperature"]
    chances = softmax((output(node, window, bundle)[0] + node["offsets"]) / temperature)
    child = int(chances[1] >= node["threshold"]) if is_gate else chances.argmax()
    order = sorted(range(len(chances)), key=lambda number: number != child)
    return [
        (label, chances[number] * chance)
        for number in ([child] if revisiting and is_gate else order)
        for label, chance in leaves(tree, node["children"][number], window, bundle, revisiting)
    ]


def route(window, bundle=(BUNDLE, MANIFEST)):
    (tree,) = bundle[1]["trees"].values()
    root, deep = {"node": tree["root"]}, tree.get("deeper", {"below": 0})
    found = leaves(tree, root, window, bundle)
    label, confidence = found[0]
    if confidence >= deep["below"]:
        if confidence >= tree.get("revisit_below", 0):
            return label, confidence
        likeliest = max(leaves(tree, root, window, bundle, revisiting=True), key=lambda leaf: leaf[1])
        return (label, confidence) if likeliest[0] == label else likeliest
    first = np.array([sum(p for label, p in found if label == own) for own in deep["labels"]])
    scores = (1 - deep["share"]) * (output(deep, window)[0] + deep["offsets"]) + deep["share"] * np.log(
        first + 1e-9
    )
    chances = softmax(scores / deep["temperature"])
    return deep["labels"][chances.argmax()], chances.max()


def detect(candidates, detector):
    """From (label, confidence, end)."""
    last_end = {}
    for label, confidence, end in candidates:
        threshold = detector.get("label_thresholds", {}).get(label, detector["threshold"])
        is_refractory = end <= last_end.get(label, -np.inf) + detector.get("refractory_seconds", 0.5)
        if confidence >= threshold and label not in ("_silence_", "_unknown_") and not is_refractory:
            last_end[label] = end
            yield label, end


def sweeps(test, size):
    p, t = np.arange(size) / size, np.arange(size) / 16_000
    sound = sum(a * np.sin(2 * np.pi * t * (f0 + (f1 - f0) * p / 2)) for f0, f1, a in test["sweeps"])
    return np.sin(np.pi * p) ** 2 * sound


def test_it_passes_the_self_test():
    test = MANIFEST["self_test"]
    sound = sweeps(test, round(MANIFEST["mode"]["window_seconds"] * 16_000))
    for name, node in MANIFEST["trees"]["label"]["nodes"].items():
        logits = output(node, sound)[0]
        assert np.abs(logits - test["logits"]["tflite"][name]).max() <= test["tolerance"]
    deep = MANIFEST["trees"]["label"]["deeper"]
    assert (
        np.abs(output(deep, sound)[0] - test["logits"]["tflite"][deep["name"]]).max() <= 3 * test["tolerance"]
    )


def ten_commands():
    """As 1.5 s clips, shaped (10, samples)."""
    samples, rate = soundfile.read(TEN_COMMANDS)
    return np.pad(samples, (0, 2 * rate))[: 15 * rate].reshape(10, -1)


def window_of(clip):
    mode = MANIFEST["mode"]
    size = round(mode.get("focus_seconds", mode["window_seconds"]) * 16_000)
    clip = np.pad(clip, size)
    start = fftconvolve(clip**2, np.hanning(size), "valid").argmax()
    return clip[start : start + size]


def classify(clip):
    return route(window_of(clip))


def test_it_labels_the_ten_commands():
    assert [classify(clip)[0] for clip in ten_commands()] == COMMANDS


def test_it_goes_deeper_as_ehtnn_does(tmp_path):
    """Each clip is two commands at once, and so short that it is its own window."""
    words = ten_commands()[:, 4_000:16_000]
    files = [tmp_path / f"{number}.wav" for number in range(9)]
    for file, first, second in zip(files, words, words[1:], strict=False):
        soundfile.write(file, (first + second) / 2, 16_000)
    theirs = zip(files, json_lines(run_cli("classify", *files, "--json")), strict=True)
    deep = [(file, found) for file, found in theirs if found["path"][-1] == "deep"]
    assert len(deep) >= 3
    for file, found in deep:
        assert route(soundfile.read(file)[0]) == (
            found["label"],
            pytest.approx(found["confidence"], abs=0.03),
        )


@pytest.mark.parametrize(
    ("below", "lowest", "expected"),
    [(0.1, [0.55, 0.45], "high"), (0.2, [0.55, 0.45], "_unknown_"), (0.2, [0.9, 0.1], "high")],
)
def test_it_revisits_a_close_call_as_ehtnn_does(tmp_path, below, lowest, expected):
    """The gate lets the clip through, though its other child is the likeliest leaf of all."""
    shutil.unpack_archive(PROJECT / "tests/stored/format-1/bundle.zip", tmp_path)
    manifest = as_format_2(json.loads((tmp_path / "manifest.json").read_bytes()))
    soundfile.write(tmp_path / "said.wav", ten_commands()[0, 4_000:20_000], 16_000)
    window, tree = soundfile.read(tmp_path / "said.wav")[0], manifest["trees"]["label"]
    for node, chances in zip(tree["nodes"].values(), ([0.6, 0.4], [0.01, 0.4, 0.59], lowest), strict=True):
        offsets = np.log(chances) - output(node, window, (tmp_path, manifest))[0]
        node |= {"offsets": offsets.tolist(), "temperature": 2, "threshold": 0.3}
    tree["revisit_below"] = below
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (theirs,) = json_lines(run_cli("classify", tmp_path / "said.wav", "--model", tmp_path, "--json"))
    assert route(window, (tmp_path, manifest)) == (expected, pytest.approx(theirs["confidence"], abs=0.005))
    assert theirs["label"] == expected


def test_it_reads_rows_as_a_stream_does():
    proposer, deep = MANIFEST["proposer"], MANIFEST["trees"]["label"]["deeper"]
    stage = MANIFEST["stages"][proposer["stage"]]
    trunk = MANIFEST["stages"][stage["input"]["stage"]]
    said = ten_commands().ravel()
    frames = spectrogram(said, MANIFEST["frontends"][trunk["input"]["frontend"]])
    found = run(stage, run(trunk, frames[None, : len(frames) // 8 * 8, :, None])[stage["input"]["output"]])
    is_event = np.isin(deep["labels"], ["_silence_", "_unknown_"], invert=True)
    chances = softmax(found["logits"][0] + deep["offsets"] - proposer["penalty"] * is_event)
    starts, ends = 0.04 * (np.arange(len(chances)) - found["spans"][0].T)
    tree = MANIFEST["trees"]["label"]
    for row in np.flatnonzero((chances * is_event).max(axis=1) >= 0.045):
        first, last = max(0, round(16_000 * (starts[row] - 0.3))), round(16_000 * (ends[row] + 0.3))
        second = dict(leaves(tree, {"node": tree["root"]}, window_of(said[first:last])))
        chances[row] *= np.array([second[x] + 0.1 for x in deep["labels"]]) ** (
            proposer["tree_weight"] * is_event
        )
    chances *= is_event / chances.sum(axis=1, keepdims=True)
    labels = [deep["labels"][number] for number in chances.argmax(axis=1)]
    ours = list(detect(zip(labels, chances.max(axis=1), ends, strict=True), MANIFEST["detector"]))
    theirs = json_lines(run_cli("listen", "--input", TEN_COMMANDS, "--json"))
    assert [label for label, _ in ours] == [event["label"] for event in theirs] == COMMANDS
    assert [end for _, end in ours] == pytest.approx([event["end"] for event in theirs], abs=0.1)


@pytest.mark.parametrize("kind", ["events", "utterances"])
def test_it_reads_format_1_as_ehtnn_does(tmp_path, kind):
    shutil.unpack_archive(PROJECT / "tests/stored/format-1/bundle.zip", tmp_path)
    stored = json.loads((tmp_path / "manifest.json").read_bytes())
    stored["mode"] |= {"kind": kind, "pooling": "mean", "pause_seconds": 0.35}
    (tmp_path / "manifest.json").write_text(json.dumps(stored))
    ours, (theirs,) = as_format_2(stored), json_lines(run_cli("inspect", tmp_path, "--json"))
    defaults = {
        "mode": {"unsure_below": 0, "speech_only": False},
        "proposer": {"immediate_confidence": 0},
        "detector": {"label_thresholds": {}, "refractory_seconds": 0.5, "false_accepts_an_hour": {}},
    }
    for record, absent in defaults.items():
        assert absent | ours[record] == theirs[record]


def test_it_detects_what_a_stream_does(tmp_path):
    detector = {"threshold": 0.5, "label_thresholds": {"up": 1}, "refractory_seconds": 4}
    folder = shutil.copytree(BUNDLE, tmp_path / "model")
    (folder / "manifest.json").write_text(json.dumps(MANIFEST | {"detector": detector}))
    clips = ten_commands()[[0, 0, 1, 0, 2, 1]]
    soundfile.write(tmp_path / "said.wav", clips.ravel(), 16_000)
    ours = [x for x, _ in detect(((*classify(clip), 1.5 * n) for n, clip in enumerate(clips)), detector)]
    theirs = json_lines(run_cli("listen", "--model", folder, "--input", tmp_path / "said.wav", "--json"))
    assert ours == [event["label"] for event in theirs] == ["yes", "no", "yes", "no"]


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """A keyword bundle's folder and manifest."""
    folder = tmp_path_factory.mktemp("typed") / "model"
    assert run_cli("create", "lights off", "-o", folder).returncode == 0
    return folder, json.loads((folder / "manifest.json").read_bytes())


def trunk_rows(folder, manifest, samples):
    stage = manifest["stages"][manifest["proposer"]["stage"]]
    frames = spectrogram(samples, manifest["frontends"][stage["input"]["frontend"]]).astype(np.float32)
    engine = Interpreter(str(folder / stage["files"]["tflite"]["path"]))
    (new, old), outputs = engine.get_input_details(), engine.get_output_details()
    engine.resize_tensor_input(new["index"], (1, 8, frames.shape[1], 1))
    engine.allocate_tensors()
    state, parts = np.zeros((1, stage["state"]), np.float32), []
    for step in np.pad(frames, ((0, -len(frames) % 8), (0, 0)), "edge").reshape(-1, 1, 8, frames.shape[1], 1):
        engine.set_tensor(new["index"], step)
        engine.set_tensor(old["index"], state)
        engine.invoke()
        rows, state = (engine.get_tensor(item["index"]) for item in outputs)
        parts.append(rows[0])
    return np.concatenate(parts)[: len(frames) // 4].astype(float)


def wait(costs, phone, start, stop):
    return sum(max(costs[row, 0], costs[row, phone]) - 0.1 for row in range(start + 1, stop))


def alignments(costs, phones, rows):
    """By the row of the last phone: the best score, and each phone's row."""
    best = {row: (costs[row, phones[0]], [row]) for row in rows}
    for earlier, phone in pairwise(phones):
        best = {
            row: max(
                (score + wait(costs, earlier, at, row) + costs[row, phone], [*path, row])
                for at, (score, path) in best.items()
                if at < row
            )
            for row in rows
            if row > min(best)
        }
    return best


def node_values(rows, costs, phones, path, wait_rows):
    classes, (first, *_, last) = costs.shape[1], path
    level, features, chances = rows[:, classes], rows[:, classes + 1 :], np.exp(rows[:, :classes])
    values, fits, durations = [], [], np.diff([*path, last + 1])
    for phone, row, duration in zip(phones, path, durations, strict=True):
        cost, waited = costs[row, phone], max(-10, wait(costs, phone, row, row + duration))
        values += [
            *features[row],
            cost,
            max(-10, rows[row, phone]),
            waited,
            np.log(duration / 2),
            np.expm1(cost),
        ]
        fits.append(cost + waited)
    thirds = np.floor(3 * (np.arange(last - first + 1) + 0.5) / (last - first + 1))
    for third in (features[first : last + 1][thirds == n] for n in range(3)):
        values += [*third.sum(axis=0) / np.sqrt(len(third))]
    pace = np.log((last - first + 2.5) / (2.5 * len(phones)))
    values += [1, min(fits), pace, pace**2, max(6, *durations) / 6 - 1]

    def near_speech(row):
        own = chances[row, phones[0]] * (0 < first - row <= 3) + chances[row, phones[-1]] * (
            0 < row - last <= 3
        )
        decibels = 10 / np.log(10) * (level[row - 6 : row + 1].max() - level[first - 6 : last + 1].max())
        return (1 - chances[row, 0] - own) * np.interp(decibels, [-9, 0], [0, 1])

    after = range(last + 1, last + 1 + min(12, wait_rows))
    sides = range(first - 18, first), after, range(first - 45, first - 18)
    return values + [np.sqrt(max(0, sum(map(near_speech, side))) + 0.1) - np.sqrt(0.1) for side in sides]


def template_values(rows, classes):
    """For the rows of an utterance."""
    level, spoken = rows[:, classes], 1 - np.exp(rows[:, 0])
    recent = np.array([level[max(0, row - 6) : row + 1].max() for row in range(len(rows))])
    mass = np.sqrt(spoken) * np.interp(recent - level.max(), [-6, -2], [0, 1]) + 0.0001
    progress = 4 * (np.cumsum(mass) - mass / 2) / mass.sum()
    phones = np.maximum(-7, rows[:, 1:classes] - np.log(spoken + 0.0001)[:, None]) / 2
    columns = np.hstack([phones, rows[:, classes + 1 :]])
    means = [np.average(columns, 0, mass * np.maximum(0, 1 - abs(progress - k))) for k in range(5)]
    return np.concatenate([*means, [2 * np.log(mass.sum()), 1]])


def saved_arrays(folder, **arrays):
    np.savez(folder / "arrays.npz", **{name: np.float32(array) for name, array in arrays.items()})
    return {"path": "arrays.npz", "sha256": hashlib.sha256((folder / "arrays.npz").read_bytes()).hexdigest()}


def test_it_passes_the_trunks_self_test(typed):
    test = typed[1]["self_test"]
    means = trunk_rows(*typed, sweeps(test, 16_000)).mean(axis=0)
    assert np.abs(means[: 1 + len(typed[1]["proposer"]["phones"])] - test["posteriors"]).max() <= 1


def test_it_scores_a_phrase_as_a_stream_does(typed, tmp_path):
    """Every weight is made to count. There is speech throughout, so ehtnn's gate skips nothing."""
    folder, manifest = shutil.copytree(typed[0], tmp_path / "model"), typed[1]
    names = ["sentences/f2", "phrases/lights off/f3", "sentences/m3"]
    before, said, after = (soundfile.read(PROJECT / f"tests/speech/{name}.opus")[0] for name in names)
    said = said[: np.flatnonzero(np.abs(said) > 0.01)[-1]]
    soundfile.write(
        tmp_path / "said.wav", np.concatenate([before[:40_000], said, after[:16_000]]) / 2, 16_000
    )
    rows = trunk_rows(folder, manifest, soundfile.read(tmp_path / "said.wav")[0])

    proposer, (phrase,) = manifest["proposer"], manifest["proposer"]["phrases"]
    phones = [1 + proposer["phones"].index(phone) for phone in phrase["phones"]]
    posteriors = rows[:, : 1 + len(proposer["phones"])]
    costs = np.maximum(posteriors - posteriors.max(axis=1, keepdims=True), -10)
    found, path = max(alignments(costs, phones, range(55, len(rows) - 13)).values())
    assert found >= phrase["floor"] and path[-1] - path[0] < 16 + 5 * len(phones)
    values = node_values(rows, costs, phones, path, 8)
    assert min(values[-3:]) > 0.2
    weights = np.random.default_rng(0).choice(np.float32([-0.5, 0.5]), len(values))
    finished = np.random.default_rng(1).choice(np.float32([-0.02, 0.02]), len(values))
    score = weights @ values - 2 * np.log(1 + np.exp(-finished @ values))

    arrays = saved_arrays(folder, phrase0=[weights, finished])
    phrase = phrase | {"floor": found - 0.01, "threshold": score - 1, "wait_rows": 8}
    proposer = proposer | {"arrays": arrays, "phrases": [phrase], "rescore_within": 0}
    (folder / "manifest.json").write_text(json.dumps(manifest | {"proposer": proposer}))
    (event,) = json_lines(run_cli("listen", "--model", folder, "--input", tmp_path / "said.wav", "--json"))
    assert (event["label"], event["end"]) == ("lights off", pytest.approx(0.04 * path[-1], abs=0.1))
    assert np.log(event["confidence"] / (1 - event["confidence"])) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("scores", "ratios"), [([0, 0.5], [7, 5.5]), ([0, 19], [30, 3])])
def test_it_weighs_templates_as_ehtnn_does(typed, tmp_path, scores, ratios):
    """Two labels have the same phones. Random weights are shifted to give these scores and ratios."""
    folder, manifest = shutil.copytree(typed[0], tmp_path / "model"), typed[1]
    proposer, (phrase,) = manifest["proposer"], manifest["proposer"]["phrases"]
    said = soundfile.read(PROJECT / "tests/speech/phrases/lights off/f3.opus")[0]
    soundfile.write(tmp_path / "said.wav", np.pad(said, 4_000), 16_000)
    # The clip's quietest frames are of zeros.
    rows = trunk_rows(
        folder, manifest, np.pad(soundfile.read(tmp_path / "said.wav")[0], (32 * 160, 48 * 160))
    )

    classes = 1 + len(proposer["phones"])
    phones = [1 + proposer["phones"].index(phone) for phone in phrase["phones"]]
    costs = np.maximum(rows[:, :classes] - rows[:, :classes].max(axis=1, keepdims=True), -10)
    _, (first, *_, last) = max(alignments(costs, phones, range(len(rows))).values())
    values = template_values(rows[max(0, first - 15) : last + 16], classes)
    templates = np.random.default_rng(0).choice([-0.1, 0.1], (2, len(values)))
    templates[:, -1] += ratios - templates @ values
    features = rows.shape[1] - classes - 1
    nodes = np.zeros((2, len(phones) * (features + 5) + 3 * features + 8))
    nodes[:, -8] = scores

    arrays = saved_arrays(
        folder, phrase0=nodes[0], phrase1=nodes[1], template0=templates[0], template1=templates[1]
    )
    tree, threshold = manifest["trees"]["label"], min(max(ratios) - 5, 6)
    root = tree["nodes"]["phrase"] | {"children": [{"label": "_unknown_"}, {"node": "label"}]}
    below = root | {"children": [{"label": "a"}, {"label": "b"}], "rule": "best"}
    tree = tree | {"nodes": {"phrase": root, "label": below}, "label_mix": {"_unknown_": 1, "a": 1, "b": 1}}
    phrases = [phrase | {"label": label, "floor": -100, "threshold": threshold} for label in "ab"]
    changes = {"proposer": proposer | {"arrays": arrays, "phrases": phrases}, "trees": {"label": tree}}
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))

    lowered = scores - np.minimum(max(ratios) - np.array(ratios), 20)
    best = lowered.argmax()
    accepted = softmax([0, scores[best] - threshold + np.clip(ratios[best] - 5, 0, 6)])[1]
    (theirs,) = json_lines(run_cli("classify", tmp_path / "said.wav", "--model", folder, "--json"))
    assert theirs["label"] == "ab"[best]
    assert theirs["confidence"] == pytest.approx(accepted * softmax(lowered)[best], abs=0.01)
