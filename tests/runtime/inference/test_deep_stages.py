import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import ehtnn
from ehtnn.bundle.manifest import Decision, DeepNode, FromFrontEnd, SelfTest, Stage
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.frontend import FrontEnd
from ehtnn.inference.deep_stages import DeepStageOpener
from ehtnn.inference.router import route
from ehtnn.model import Model
from helpers import RATE, label_tree, tone, tone_model

DEEP = DeepNode("deep", "deep", "logits", ("a", "b", "c"), (0.0, 0.0, 0.0), below=0.7)


def routed(first, deeper=DEEP, top=0):
    """The tree is (a, (b, c)), and the deep node gives a, b and c 0.1, 0.1 and 0.8."""
    logits = {"n0": np.log([1 - first, first]), "n1": np.log([0.8, 0.2]), "deep": np.log([0.1, 0.1, 0.8])}
    return route({"label": replace(label_tree(["a", ["b", "c"]]), deeper=deeper)}, logits.get, top)


def test_the_confidence_of_the_whole_path_decides():
    assert routed(0.9)[:3] == ("b", pytest.approx(0.72), ("n0", "n1"))
    assert routed(0.85)[:3] == ("c", pytest.approx(0.8), ("n0", "n1", "deep"))
    assert routed(0.4)[:3] == ("c", pytest.approx(0.8), ("n0", "deep"))


def test_the_two_answers_are_mixed_by_their_shares_and_ranked():
    found = routed(0.5, replace(DEEP, share=0.5, temperature=0.5), top=3)
    assert dict(found.top) == pytest.approx({"a": 0.05 / 0.17, "b": 0.04 / 0.17, "c": 0.08 / 0.17})
    assert found.top[0] == (found.label, found.confidence)


def test_a_label_mix_counts_once():
    tree = label_tree(["a", ["b", "c"]], n0=Decision("n0", "logits", (0.0, math.log(2))))
    tree = replace(tree, deeper=replace(DEEP, share=0.4)).with_label_mix({"a": 6, "b": 3})
    found = route({"label": tree}, lambda node: [0] * (3 if node == "deep" else 2), top=3)
    assert dict(found.top) == pytest.approx({"a": 0.6, "b": 0.3, "c": 0.1})


def deep_tone_model(answer):
    """Its deep stage has a state, and its self-test expects it to say "high"."""
    shallow, opened, given = tone_model()[0], Counter(), []
    (tree,), manifest = shallow.manifest.trees.values(), shallow.manifest
    manifest = replace(
        manifest,
        frontends={**manifest.frontends, "fine": FrontEnd(hop_size=160)},
        stages={
            **manifest.stages,
            "deep": Stage(FromFrontEnd("fine", 128, 128), ("logits", "state"), state=5),
        },
        trees={"label": replace(tree, deeper=replace(DEEP, labels=("high", "low", "mid"), below=0.99))},
        self_test=SelfTest(tolerance=0.1, logits={"tflite": {"deep": [9, 0, 0]}}),
    )

    def open_stage(stage):
        opened[stage] += 1
        if stage != "deep":
            return shallow.runners[stage]
        return lambda *inputs: given.append(inputs) or [np.array([answer]), inputs[1]]

    return Model(manifest, DeepStageOpener(manifest, "tflite", open_stage), "numpy"), opened, given


UNCLEAR = tone("low") + tone("mid")


def test_a_deep_stage_is_opened_once_and_only_when_a_clip_is_unsure():
    model, opened, given = deep_tone_model([9, 0, 0])
    assert model.classify(tone("low"), sample_rate=RATE).label == "low"
    assert "deep" not in opened
    assert [model.classify(UNCLEAR, sample_rate=RATE).label for _ in range(2)] == ["high"] * 2
    frames, state = given[-1]
    assert opened["deep"] == 1 and state.tolist() == [[0] * 5]
    assert frames[0, 5].max() > 0 > frames[0, 40:].max()  # The padding comes last.


def test_a_deep_stage_that_fails_its_self_test_never_answers():
    model = deep_tone_model([0, 9, 0])[0]
    for _ in range(2):
        with pytest.raises(ehtnn.BundleError, match="'deep' gives a wrong answer"):
            model.classify(UNCLEAR, sample_rate=RATE)


def test_leaving_the_deep_stages_out_gives_the_first_level():
    manifest, plain = deep_tone_model([])[0].manifest, tone_model()[0].manifest
    assert parse_manifest(dump_manifest(manifest)) == manifest
    assert replace(manifest.without_deep_stages(), self_test=plain.self_test) == plain
    with pytest.raises(ehtnn.UsageError, match="no deep stages"):
        plain.with_deep_threshold(0.5)
    with pytest.raises(ehtnn.UsageError, match="from 0 to 1"):
        manifest.with_deep_threshold(90)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ("high", "low", "low")}, "each of its tree's labels"),
        ({"offsets": (0.0,)}, "an offset for each"),
        ({"name": "n1"}, "same node name"),
        ({"stage": "absent"}, "does not exist"),
        ({"below": 2}, "below"),
    ],
)
def test_a_deep_node_that_does_not_fit_is_refused(change, message):
    manifest = deep_tone_model([])[0].manifest
    tree = manifest.trees["label"]
    broken = replace(manifest, trees={"label": replace(tree, deeper=replace(tree.deeper, **change))})
    with pytest.raises(ehtnn.BundleError, match=message):
        parse_manifest(dump_manifest(broken))
