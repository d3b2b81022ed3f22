"""Tiny hand-weighted networks that tell tones apart, through the real converters and engines."""

from dataclasses import replace

import keras
import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from keras import layers

import ehtnn
from ehtnn.bundle.manifest import Decision, FromFrontEnd, FromStage, Hub, Manifest, Mode, Stage
from ehtnn.errors import ExportError
from ehtnn.frontend import FrontEnd
from ehtnn.inference import engines
from ehtnn_exporter.conversion import converters
from ehtnn_exporter.conversion.calibration import calibration_windows
from ehtnn_exporter.conversion.fidelity import compare
from ehtnn_exporter.export import export
from ehtnn_exporter.trained import CheckClip, Trained, load_trained, save_trained
from helpers import RATE, TONES, label_tree, scene, tone

MEL, COARSE = FrontEnd(), FrontEnd(fft_size=512, hop_size=512, bands=8)
EVENTS = Mode("events", 1.0)
ENGINES = ["litert", "onnx"]


def clip(label, start=0.3):
    return scene(1, {} if label == ehtnn.SILENCE else {start: label})


def dense(x, weights, bias=0.0):
    layer = layers.Dense(len(weights))
    y = layer(x)
    layer.set_weights([np.array(weights, np.float32).T, np.zeros(len(weights), np.float32) + bias])
    return y


def tone_levels(spectrogram, frontend=MEL):
    """The peak level in each tone's band."""
    bands = [frontend(tone(label)).mean(axis=0).argmax() for label in TONES]
    peaks = layers.GlobalMaxPooling2D()(layers.Permute((1, 3, 2))(spectrogram))
    return dense(peaks, np.eye(frontend.bands)[bands])


def network(shape, build):
    inputs = keras.Input(shape)
    return keras.Model(inputs, build(inputs))


def trained(stages, networks, trees, labels=TONES, name=lambda label: label, mode=EVENTS):
    clips = [CheckClip(clip(label, start), name(label)) for label in labels for start in (0.1, 0.3, 0.5)]
    return Trained(Manifest({"mel": MEL, "coarse": COARSE}, stages, trees, mode), networks, clips)


def two_levels(second=lambda x: dense(x, [[0, 1, 0], [0, 0, 1]])):
    def first(x):
        levels = tone_levels(x)
        return [dense(levels, [[2, 0, 0], [0, 1, 1]]), levels]

    stages = {
        "n0": Stage(FromFrontEnd("mel", 49, 49), ("logits", "features")),
        "n1": Stage(FromStage("n0", "features"), ("logits",)),
    }
    networks = {"n0": network((49, 40, 1), first), "n1": network((3,), second)}
    return trained(stages, networks, {"label": label_tree(["low", ["mid", "high"]])})


def labels_heard(bundle, engine, labels=TONES):
    model = ehtnn.load(bundle, engine=engine)
    return [model.classify(clip(label), sample_rate=RATE).label for label in labels]


def precisions(bundle, file_format):
    return [stage.files[file_format].precision for stage in ehtnn.load(bundle).manifest.stages.values()]


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_saved_run_exports_to_both_formats(tmp_path, precision):
    save_trained(two_levels(), tmp_path / "float")
    checks = export(load_trained(tmp_path / "float"), tmp_path / "model", precision=precision)
    for engine, (file_format, check) in zip(ENGINES, checks.items(), strict=True):
        assert labels_heard(tmp_path / "model", engine) == list(TONES)
        assert precisions(tmp_path / "model", file_format) == [precision] * 2
        assert (check.accuracy, set(check.nodes), set(check.classes)) == (1, {"n0", "n1"}, set(TONES))


def test_a_gated_bundle_with_two_front_ends_and_a_label_at_two_leaves(tmp_path):
    stages = {
        "gate": Stage(FromFrontEnd("coarse", 25, 25), ("logits",)),
        "n1": Stage(FromFrontEnd("mel", 49, 49), ("logits",), hub=Hub("maker/encoder", "abc123")),
    }
    networks = {
        "gate": network((25, 8, 1), lambda x: dense(tone_levels(x, COARSE), [[0, 0, 0], [1, 1, 1]], [0, 2])),
        "n1": network((49, 40, 1), lambda x: dense(tone_levels(x), [[0, 0, 0], *np.eye(3)])),
    }
    gate = Decision("gate", "logits", (0.0, 0.0), temperature=1.5, threshold=0.3)
    tree = label_tree([ehtnn.SILENCE, [ehtnn.SILENCE, *TONES]], n0=gate)
    labels = [ehtnn.SILENCE, *TONES]
    export(trained(stages, networks, {"label": tree}, labels), tmp_path / "model.zip")
    for engine in ENGINES:
        model = ehtnn.load((tmp_path / "model.zip").read_bytes(), engine=engine)
        assert model.manifest.trees["label"] == tree
        assert model.manifest.stages["n1"].hub == stages["n1"].hub
        assert model.classify(clip(ehtnn.SILENCE), sample_rate=RATE).path == ("n0",)
        assert labels_heard(tmp_path / "model.zip", engine, labels) == labels


def test_two_columns_share_one_trunk(tmp_path):
    def both(x):
        levels = tone_levels(x)
        return [dense(levels, [[2, 0, 0], [0, 1, 1]]), dense(levels, [[1, 0, 1], [0, 2, 0]])]

    trees = {
        "pitch": label_tree(["deep", "shrill"], "p", p0=Decision("trunk", "pitch", (0.0, 0.0))),
        "place": label_tree(["outer", "inner"], "q", q0=Decision("trunk", "place", (0.0, 0.0))),
    }
    names = {"low": "deep outer", "mid": "shrill inner", "high": "shrill outer"}
    stages = {"trunk": Stage(FromFrontEnd("mel", 49, 49), ("pitch", "place"))}
    export(trained(stages, {"trunk": network((49, 40, 1), both)}, trees, name=names.get), tmp_path / "model")
    for engine in ENGINES:
        assert labels_heard(tmp_path / "model", engine) == list(names.values())
        heard = ehtnn.load(tmp_path / "model", engine=engine).classify(clip("mid"), sample_rate=RATE, top=4)
        assert (heard.columns, heard.path) == ({"pitch": "shrill", "place": "inner"}, ("p0", "q0"))
        assert (heard.top[0][0], sum(p for _, p in heard.top)) == ("shrill inner", pytest.approx(1))


def test_a_variable_length_bundle(tmp_path):
    stages = {"n0": Stage(FromFrontEnd("mel", 10, 200), ("logits",))}
    networks, trees = {"n0": network((None, 40, 1), tone_levels)}, {"label": label_tree(list(TONES))}
    export(trained(stages, networks, trees, mode=Mode("utterances", 4.0, pooling="mean")), tmp_path / "model")
    for engine in ENGINES:
        model = ehtnn.load(tmp_path / "model", engine=engine)
        for seconds, label in [(0.1, "low"), (3, "high"), (0.7, "mid"), (9, "low")]:
            assert model.classify(tone(label, seconds), sample_rate=RATE).label == label


def test_tflite_int8_is_full_int8(tmp_path):
    export(two_levels(), tmp_path / "model", formats=["tflite"])
    tensors = Interpreter(str(tmp_path / "model/stage0.tflite")).get_tensor_details()
    assert sum(tensor["dtype"] == np.float32 for tensor in tensors) == 3  # The input and the two outputs.
    with pytest.raises(ehtnn.BundleError, match="--format onnx"):
        ehtnn.load(tmp_path / "model", engine="onnx")


def test_a_stage_that_int8_ruins_stays_in_float(tmp_path, caplog):
    def fragile(x):
        """One huge unused value leaves no int8 steps for the two that matter."""
        wide = layers.ReLU()(dense(x, [[0, 1, 0], [0, 0, 1], [0, 0, 0]], [0, 0, 50_000]))
        return dense(wide, [[1, 0, 0], [0, 1, 0]])

    export(two_levels(fragile), tmp_path / "model")
    assert "stage n1 stays in float32" in caplog.text
    for engine, file_format in zip(ENGINES, ["tflite", "onnx"], strict=True):
        assert precisions(tmp_path / "model", file_format) == ["int8", "float32"]
        assert labels_heard(tmp_path / "model", engine) == list(TONES)


def test_files_that_stay_wrong_are_refused_and_the_old_bundle_is_left_whole(tmp_path, monkeypatch):
    export(two_levels(), tmp_path / "model", formats=["tflite"])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    swapped = two_levels(lambda x: dense(x, [[0, 0, 1], [0, 1, 0]])).networks["n1"]

    def faulty(model, precision, calibration):
        return converters.to_tflite(swapped if len(model.outputs) == 1 else model, precision, calibration)

    monkeypatch.setitem(converters.CONVERTERS, "tflite", faulty)
    with pytest.raises(ExportError, match="recall of 'high' falls from 100% to 0%"):
        export(two_levels(), tmp_path / "model", formats=["tflite"], overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_the_loss_of_one_rare_class_is_damage_though_accuracy_holds():
    manifest = Manifest({}, {}, {"label": label_tree(["common", "rare"])}, EVENTS)
    truth = ["common"] * 997 + ["rare"] * 3
    reference = [{"n0": [9, 0] if label == "common" else [0, 9]} for label in truth]
    assert compare(manifest, truth, reference, reference).damage() == []
    damage = compare(manifest, truth, reference, [{"n0": [9, 0]}] * 1_000).damage()
    assert damage == ["recall of 'rare' falls from 100% to 0%"]


@pytest.mark.parametrize(("margin", "damaged"), [(0.1, False), (4, True)])
def test_a_tiny_class_is_damaged_by_a_clear_loss_but_not_by_a_close_call(margin, damaged):
    manifest = Manifest({}, {}, {"label": label_tree(["common", "rare"])}, EVENTS)
    truth, others = ["common"] * 98 + ["rare"] * 2, [{"n0": [9, 0]}] * 98 + [{"n0": [0, 9]}]
    fidelity = compare(manifest, truth, [*others, {"n0": [0, margin]}], [*others, {"n0": [margin, 0]}])
    assert bool(fidelity.damage()) == damaged


def test_calibration_gives_a_rare_label_an_equal_part():
    clips = [CheckClip(tone("low"), "low")] * 500 + [CheckClip(tone("high", 0.2), "high")]
    sizes = [len(window) for window in calibration_windows(replace(two_levels(), check_clips=clips))]
    assert sizes.count(len(tone("high", 0.2))) == sizes.count(len(tone("low"))) > 10


def test_a_damaged_run_is_one_clear_error(tmp_path):
    save_trained(two_levels(), tmp_path / "float")
    (tmp_path / "float/stage1.keras").write_bytes(b"cut short")
    with pytest.raises(ExportError, match="damaged"):
        load_trained(tmp_path / "float")


def test_an_onnx_file_cannot_read_weights_from_outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = converters.to_onnx(network((300,), layers.Dense(4)), "float32", ())
    assert engines.ENGINES["onnx"].open(content)(np.ones((1, 300), np.float32))[0].shape == (1, 4)
    onnx.save(onnx.load_from_string(content), "m.onnx", save_as_external_data=True, location="weights.bin")
    with pytest.raises(Exception, match=r"weights\.bin|[Ee]xternal"):
        engines.ENGINES["onnx"].open((tmp_path / "m.onnx").read_bytes())


def test_a_stage_whose_hidden_units_are_all_dead_still_exports(tmp_path):
    def second(levels):
        dead = layers.Dense(3, "relu", bias_initializer=keras.initializers.Constant(-100))(levels)
        return dense(layers.Add()([levels, dense(dead, np.eye(3))]), [[0, 1, 0], [0, 0, 1]])

    export(two_levels(second), tmp_path / "model", formats=["tflite"])
    assert labels_heard(tmp_path / "model", "litert") == list(TONES)
    assert precisions(tmp_path / "model", "tflite") == ["int8", "float32"]
