import math
from dataclasses import replace

import numpy as np
import pytest

import ehtnn
from ehtnn.bundle.manifest import Decision, Mode
from ehtnn.inference.router import label_probabilities, route
from helpers import RATE, label_tree, scene, tone, tone_model


def test_only_the_nodes_on_the_path_run():
    model, calls = tone_model()
    assert model.classify(tone("low"), sample_rate=RATE).path == ("n0",)
    assert calls == {"n0": 1}
    calls.clear()
    assert model.classify(tone("high"), sample_rate=RATE).path == ("n0", "n1")
    assert calls == {"n0": 1, "n1": 1}


def test_top_runs_every_node_once_and_ranks():
    model, calls = tone_model()
    heard = model.classify(tone("low"), sample_rate=RATE, top=5)
    assert calls == {"n0": 1, "n1": 1}
    assert heard.top[0] == ("low", heard.confidence)
    assert len(heard.top) == 3
    assert sum(chance for _, chance in heard.top) == pytest.approx(1)


def test_confidence_is_the_product_of_calibrated_probabilities():
    tree = label_tree(["a", ["b", "c"]], n1=Decision("n1", "logits", (0.0, math.log(3)), temperature=0.5))
    heard = route({"label": tree}, {"n0": [0, math.log(4)], "n1": [0, 0]}.get)
    assert (heard.label, heard.confidence) == ("c", pytest.approx(0.8 * 0.9))


@pytest.mark.parametrize(("chance", "label"), [(0.19, "_silence_"), (0.21, "a")])
def test_a_gate_opens_at_its_threshold(chance, label):
    tree = label_tree(["_silence_", "a"], n0=Decision("n0", "logits", (0.0, 0.0), threshold=0.2))
    assert route({"label": tree}, lambda _: np.log([1 - chance, chance])).label == label


def test_a_label_at_two_leaves_adds_up():
    tree = label_tree(["a", ["a", "b"]])
    assert label_probabilities(tree, lambda _: [0, 0]) == {"a": 0.75, "b": 0.25}


def test_with_no_evidence_the_probabilities_are_the_label_mix():
    tree = label_tree(["a", ["b", "c"]], n0=Decision("n0", "logits", (0.0, math.log(2))))
    mixed = tree.with_label_mix({"a": 6, "b": 3})
    assert label_probabilities(mixed, lambda _: [0, 0]) == pytest.approx({"a": 0.6, "b": 0.3, "c": 0.1})


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.full(RATE, 0.5), np.zeros(0), tone("low")[:300]])
def test_silence_and_scraps_are_never_a_command(samples):
    assert tone_model()[0].classify(samples, sample_rate=RATE).label == ehtnn.SILENCE


@pytest.mark.parametrize("start", [0, 6.37, 12.7])
def test_a_short_word_is_found_in_a_long_clip_despite_a_louder_click(start):
    samples = scene(13, {start: "high"}, length=0.3)
    samples[3 * RATE : 3 * RATE + 640] += tone("low", 0.04, level=0.9)
    model, calls = tone_model()
    assert model.classify(samples, sample_rate=RATE).label == "high"
    assert calls["n0"] <= 4  # The clip's window, and the three of the word's segment.


@pytest.mark.parametrize(("pooling", "label"), [("mean", "high"), ("max", "low")])
def test_an_utterance_pools_the_windows_that_hold_speech(pooling, label):
    mostly_high = tone("high", 9) + tone("low", 9, level=0.05)
    samples = np.concatenate([np.zeros(RATE * 5), tone("low", 1), mostly_high, np.zeros(RATE * 5)])
    model, calls = tone_model(Mode("utterances", 1.0, pooling=pooling))
    assert model.classify(samples + scene(20, {}), sample_rate=RATE).label == label
    assert 19 <= calls["n0"] <= 20


CLOSE_CALL = {"n0": np.log([0.4, 0.55, 0.05]), "n1": np.log([0.6, 0.4]), "n2": np.log([0.5, 0.5])}


@pytest.mark.parametrize(("below", "label", "path"), [(0, "b", ("n0", "n1")), (0.9, "a", ("n0",))])
def test_a_close_call_goes_to_the_likeliest_leaf_and_an_unlikely_node_never_runs(below, label, path):
    sharp = Decision("n0", "logits", (0.0, 0.0, 0.0), temperature=0.3)
    tree = replace(label_tree(["a", ["b", "c"], ["d", "e"]], n0=sharp), revisit_below=below)
    trees = {"label": tree.with_label_mix({})}
    prediction = route(trees, {name: CLOSE_CALL[name] for name in ("n0", "n1")}.__getitem__)
    assert (prediction.label, prediction.path) == (label, path)
    assert route(trees, CLOSE_CALL.__getitem__, top=1).top == ((label, pytest.approx(prediction.confidence)),)


def test_a_close_call_does_not_overrule_a_gate():
    tree = label_tree(["_silence_", ["a", "b"]], n0=Decision("n0", "logits", (0.0, 0.0), threshold=0.2))
    assert route({"label": replace(tree, revisit_below=0.9)}, lambda _: np.log([0.7, 0.3])).label == "a"
