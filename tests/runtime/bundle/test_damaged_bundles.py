import hashlib
import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import ehtnn
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.bundle.reader import shipped_models
from helpers import TEN_COMMANDS

SHIPPED = shipped_models()["commands"]


@pytest.fixture
def bundle(tmp_path):
    return Path(shutil.copytree(SHIPPED, tmp_path / "model"))


def edit(bundle, path, value):
    """Set the value at a path of keys in a fresh copy of the shipped manifest."""
    document = place = json.loads((SHIPPED / "manifest.json").read_bytes())
    *parents, last = path.split("/") if isinstance(path, str) else path
    for key in parents:
        place = place[key]
    place[last] = value
    (bundle / "manifest.json").write_text(json.dumps(document))


def test_a_manifest_survives_a_round_trip():
    manifest = parse_manifest((SHIPPED / "manifest.json").read_bytes())
    assert parse_manifest(dump_manifest(manifest)) == manifest


def test_a_folder_its_run_a_zip_and_bytes_are_the_same_model(bundle, tmp_path):
    flat = shutil.make_archive(tmp_path / "flat", "zip", bundle)
    nested = shutil.make_archive(tmp_path / "nested", "zip", tmp_path, "model")
    expected = ehtnn.load().classify(TEN_COMMANDS)
    for source in (bundle, tmp_path, bundle / "manifest.json", flat, nested, Path(flat).read_bytes()):
        assert ehtnn.load(source).classify(TEN_COMMANDS) == expected


def test_unknown_keys_are_ignored(bundle):
    edit(bundle, "frontends/log_mel/from_a_later_release", 1)
    assert ehtnn.load(bundle).labels


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format_version", 3, "Upgrade ehtnn"),
        ("mode/kind", "songs", "manifest.mode.kind"),
        ("trees/label/root", "n9", "not defined"),
        (
            "trees/label/nodes/n0/children",
            [{"label": "no"}, {"label": "go"}, {"node": "n0"}],
            "reached twice",
        ),
        ("trees/label/nodes/n1/offsets", [0], "an offset a child"),
        ("trees/label/nodes/n1/temperature", float("nan"), "NaN"),
        ("trees/label/nodes/n1/output", "nothing", "does not exist"),
        ("trees/label/nodes/n1/output", "n0", "one logit a child"),
        ("stages/cnn/input", {"stage": "cnn", "output": "n0"}, "cycle"),
        ("stages/cnn/files/tflite/path", "../outside.tflite", "path"),
        ("stages/cnn/files/onnx/path", "/outside.onnx", "path"),
        ("stages/streaming_trunk/shipped", False, "is missing"),
        ("frontends/log_mel/bands", 20, "cannot run it"),
        ("frontends/log_mel/max_hz", 2_000, "wrong answer"),
    ],
)
def test_an_altered_manifest_is_refused_with_the_cause(bundle, path, value, message):
    edit(bundle, path, value)
    with pytest.raises(ehtnn.BundleError, match=message):
        ehtnn.load(bundle)


def test_any_wrong_value_anywhere_loads_or_is_refused_cleanly(bundle):
    def paths(item, path):
        yield path
        if isinstance(item, (dict, list)) and path != ("provenance",):
            for key in item if isinstance(item, dict) else range(min(2, len(item))):
                yield from paths(item[key], (*path, key))

    values = [None, True, -1, 0, 1.5, 400.0, 10**400, "", "n0", [], [[]], {}, {"label": 1}]
    random, refused = np.random.default_rng(0), 0
    places = list(paths(json.loads((SHIPPED / "manifest.json").read_bytes()), ()))[1:]
    for path in places:
        for choice in random.choice(len(values), 3, replace=False):
            edit(bundle, path, values[choice])
            refused += 1
            with suppress(ehtnn.BundleError):
                ehtnn.load(bundle).classify(np.sin(np.arange(9_000)), sample_rate=16_000)
                refused -= 1
    assert refused > 2 * len(places)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "checksum"),
        (lambda path: (path.unlink(), path.symlink_to(SHIPPED / path.name)), "leads out"),
    ],
)
def test_a_harmed_stage_file_is_named(bundle, harm, message):
    for path in list(bundle.glob("stage0.*")):
        harm(path)
    with pytest.raises(ehtnn.BundleError, match=f"stage0.*{message}"):
        ehtnn.load(bundle)


def test_a_model_that_needs_another_releases_trunk_says_so(bundle):
    file = {"path": "trunk.tflite", "sha256": "0" * 64, "precision": "int8-weights"}
    edit(bundle, "stages/streaming_trunk/files", {"tflite": file, "onnx": file})
    with pytest.raises(ehtnn.BundleError, match="trunk of another release"):
        ehtnn.load(bundle)


@pytest.mark.each_engine
def test_rubbish_with_the_right_checksum_is_refused(bundle):
    (bundle / "junk.bin").write_bytes(b"junk" * 99)
    file = {"path": "junk.bin", "sha256": hashlib.sha256(b"junk" * 99).hexdigest(), "precision": "int8"}
    edit(bundle, "stages/cnn/files", {"tflite": file, "onnx": file})
    with pytest.raises(ehtnn.BundleError, match="cannot run it"):
        ehtnn.load(bundle)


def test_a_hub_stage_that_is_not_built_says_so(bundle):
    stage = json.loads((bundle / "manifest.json").read_bytes())["stages"]["cnn"]
    edit(bundle, "stages/cnn", stage | {"files": {}, "hub": {"name": "maker/encoder", "revision": "abc"}})
    with pytest.raises(ehtnn.BundleError, match="not been built from maker/encoder"):
        ehtnn.load(bundle)


@pytest.mark.parametrize("text", ["", '{"format_version": 1', "[" * 100_000, "[]", "[1e999]"], ids=range(5))
def test_a_manifest_that_is_no_json_object_is_refused(bundle, text):
    (bundle / "manifest.json").write_text(text)
    with pytest.raises(ehtnn.BundleError, match="manifest"):
        ehtnn.load(bundle)


def test_cut_and_swollen_zips_are_refused(bundle, tmp_path):
    whole = Path(shutil.make_archive(tmp_path / "model", "zip", bundle)).read_bytes()
    with pytest.raises(ehtnn.BundleError, match="whole zip"):
        ehtnn.load(whole[: len(whole) // 2])
    with zipfile.ZipFile(tmp_path / "swollen.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", b" " * 20_000_000)
    with pytest.raises(ehtnn.BundleError, match="over the limit"):
        ehtnn.load(tmp_path / "swollen.zip")
