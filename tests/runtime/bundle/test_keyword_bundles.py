import hashlib
import io
import shutil
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import ehtnn
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.bundle.reader import read_arrays, shipped_models
from helpers import RATE, mutations, one_error, run_capped
from keywords import COMMAND, WAKE, edit_manifest, labels_of, replace_arrays, room, said

BOTH = room(1, said(WAKE), 1, said(COMMAND), 1)


def test_its_manifest_survives_a_round_trip(enrolled):
    assert parse_manifest(dump_manifest(enrolled.manifest)) == enrolled.manifest


def test_a_zip_and_its_bytes_are_the_same_model(enrolled_folder, tmp_path):
    shutil.make_archive(tmp_path / "model", "zip", enrolled_folder)
    for source in (tmp_path / "model.zip", (tmp_path / "model.zip").read_bytes()):
        assert labels_of(ehtnn.load(source), BOTH) == [WAKE, COMMAND]


def test_a_loaded_model_needs_its_files_no_more(keyword_bundle):
    model = ehtnn.load(keyword_bundle)
    shutil.rmtree(keyword_bundle)
    assert labels_of(model, BOTH) == [WAKE, COMMAND]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("proposer/stage", "other", "the one stage with a state"),
        ("proposer/phones", ["AA", "AA"], "proposer.phones"),
        ("proposer/phones", ["AA"], "a phone that the trunk lacks"),
        ("proposer/phrases/0/phones", [], "phones"),
        ("proposer/phrases/0/phones", ["AA"] * 49, "phones"),
        ("proposer/phrases/0/phones", ["QQ"], "a phone that the trunk lacks"),
        ("proposer/phrases/0/phones", ["AA"], "do not fit its phones"),
        ("proposer/phrases/0/label", "other", "no label of the tree"),
        ("proposer/phrases/0/label", "_unknown_", "no label of the tree"),
        ("proposer/phrases/0/floor", 1, "floor"),
        ("proposer/phrases/0/wait_rows", 10**9, "wait_rows"),
        ("proposer/arrays/path", "../arrays.npz", "path"),
        ("proposer/arrays/path", "other.npz", "other.npz is missing"),
        ("proposer/arrays/sha256", "0" * 64, "arrays.npz does not match its checksum"),
        ("proposer", {"kind": "vad"}, "only a keyword search"),
        ("stages/trunk/state", 7, "cannot run its trunk"),
        ("stages/trunk/state", 10**7, "cannot run its trunk"),
        ("stages/trunk/state", 10**12, "state"),
        ("frontends/trunk_mel/bands", 512, "cannot run its trunk"),
        ("frontends/trunk_mel/max_hz", 1_000, "wrong answer"),
        ("frontends/trunk_mel/padding", "reflect", "trunk's front end"),
        ("frontends/trunk_mel/hop_size", 16_384, "trunk's front end"),
        ("frontends/trunk_mel/fft_size", 16_384, "trunk's front end"),
        ("frontends/trunk_mel/fft_size", 64, "trunk's front end"),
        ("frontends/trunk_mel/sample_rate", 384_000, "1,000,000 samples"),
        ("self_test/posteriors", [], "one posterior a phone"),
    ],
)
def test_an_altered_manifest_is_refused_with_the_cause(keyword_bundle, path, value, message):
    with pytest.raises(ehtnn.BundleError, match=message):
        ehtnn.load(edit_manifest(keyword_bundle, {path: value}))


def test_a_root_with_three_children_is_refused(keyword_bundle):
    children = [{"label": "_unknown_"}, {"label": "_unknown_"}, {"node": "label"}]
    changes = {"rule": "best", "children": children, "offsets": [0, 0, 0]}
    edit_manifest(keyword_bundle, {f"trees/label/nodes/phrase/{key}": x for key, x in changes.items()})
    with pytest.raises(ehtnn.BundleError, match="with two children"):
        ehtnn.load(keyword_bundle)


def test_a_front_end_that_would_take_huge_memory_is_refused_at_once(keyword_bundle):
    sizes = {"sample_rate": 384_000, "hop_size": 16_384, "fft_size": 16_384, "bands": 512}
    changes = {f"frontends/trunk_mel/{key}": value for key, value in sizes.items()}
    edit_manifest(keyword_bundle, changes | {"mode/window_seconds": 1})
    result = run_capped("listen", "--model", keyword_bundle, "--input", "-", megabytes=500)
    assert "trunk's front end" in one_error(result)


@pytest.mark.parametrize(
    "changes",
    [
        {"proposer/phrases/0/floor": -1_000, "proposer/phrases/0/wait_rows": 50},
        {"proposer/phrases/0/threshold": -1e6, "proposer/phrases/1/threshold": 1e6},
        {"proposer/phrases/0/needs_pause": True, "proposer/phrases/0/wait_rows": 1.0},
        {"proposer/phrases": []},
        {"mode/window_seconds": 0.1},
    ],
)
def test_extreme_values_that_are_allowed_also_run(keyword_bundle, changes):
    model = ehtnn.load(edit_manifest(keyword_bundle, changes))
    assert {*labels_of(model, BOTH)} <= {WAKE, COMMAND}
    assert 0 <= model.classify(BOTH, sample_rate=RATE, top=3).confidence <= 1


@pytest.mark.parametrize(
    "change",
    [
        lambda weights: weights[:-1],
        lambda weights: weights[None],
        lambda weights: weights.astype(np.float64),
        lambda weights: weights.astype(str),
        lambda weights: weights * np.nan,
        lambda weights: np.full_like(weights, 3e38),
    ],
)
def test_weights_that_do_not_fit_are_refused(keyword_bundle, enrolled, change):
    replace_arrays(keyword_bundle, {**enrolled.arrays, "phrase1": change(enrolled.arrays["phrase1"])})
    with pytest.raises(ehtnn.BundleError, match=f"{COMMAND}.* do not fit"):
        ehtnn.load(keyword_bundle)


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("phrase0.npy", content)
    return packed.getvalue()


def header_of(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "do not fit"),
        ({"phrase0": np.array([print], object)}, "no valid arrays"),
        ({"phrase0": np.zeros(2_000_000, np.float32)}, "over the limit"),
        (b"", "no valid arrays"),
        (header_of((0,)), "no valid arrays"),
        (zipped(b"text"), "do not fit"),
        (zipped(header_of((10**13,))), "no valid arrays"),
        (zipped(header_of((10**30,))), "no valid arrays"),
    ],
    ids=range(8),
)
def test_a_file_of_arrays_that_is_something_else_is_refused(keyword_bundle, content, message):
    with pytest.raises(ehtnn.BundleError, match=message):
        ehtnn.load(replace_arrays(keyword_bundle, content))


@pytest.mark.filterwarnings("ignore")
def test_any_damage_to_arrays_is_read_or_refused_cleanly():
    array, refused = header_of((2,)) + bytes(8), 600
    for content in (*mutations(zipped(array), 300), *map(zipped, mutations(array, 300, [b"(", b"'"]))):
        with suppress(ehtnn.BundleError):
            read_arrays(content, "arrays.npz")
            refused -= 1
    assert refused > 200


@pytest.mark.each_engine
def test_a_trunk_that_is_another_network_is_refused(keyword_bundle):
    for kind in ("tflite", "onnx"):
        content = (shipped_models()["commands"] / f"stage0.{kind}").read_bytes()
        (keyword_bundle / f"trunk.{kind}").write_bytes(content)
        edit_manifest(
            keyword_bundle, {f"stages/trunk/files/{kind}/sha256": hashlib.sha256(content).hexdigest()}
        )
    with pytest.raises(ehtnn.BundleError, match="cannot run its trunk"):
        ehtnn.load(keyword_bundle)
