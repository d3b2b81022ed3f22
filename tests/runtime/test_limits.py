"""The refusals of docs/limits.md, in a process with a cap on its memory and its CPU time."""

import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
import soundfile

from ehtnn.bundle.reader import shipped_models
from helpers import RATE, TEN_COMMANDS, one_error, run_capped

SHIPPED = shipped_models()["commands"]


def refusal(*arguments):
    return one_error(run_capped(*arguments, megabytes=400, cpu_seconds=5))


def swell(path, size):
    with path.open("ab") as file:
        file.truncate(size)
    return path


def deep_tree(manifest):
    nodes = manifest["trees"]["label"]["nodes"]
    for n in range(3_000):
        children = [{"label": "yes"}, {"node": f"n{n + 1}"}]
        nodes[f"n{n}"] = nodes["n1"] | {"children": children, "offsets": [0, 0]}


def doubling_tree(manifest):
    manifest["trees"]["label"]["nodes"]["n0"]["children"] = [{"node": "n1"}] * 3


def stages(count):
    def chain(manifest):
        for n in range(count):
            reads = {"stage": f"s{n - 1}" if n else "cnn", "output": "n0"}
            manifest["stages"][f"s{n}"] = manifest["stages"]["cnn"] | {"input": reads}

    return chain


def window(seconds, **frontend):
    return lambda x: (x["mode"].update(window_seconds=seconds), x["frontends"]["log_mel"].update(frontend))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (deep_tree, "over 100 nodes deep"),
        (doubling_tree, "reached twice"),
        (stages(200), "over 100 stages"),
        (stages(5_000), "4096"),
        (window(60, sample_rate=384_000), "1,000,000 samples"),
        (window(60, fft_size=16_384, hop_size=16), "10,000 frames"),
    ],
)
def test_manifests(tmp_path, change, cause):
    change(manifest := json.loads((SHIPPED / "manifest.json").read_bytes()))
    (shutil.copytree(SHIPPED, tmp_path / "m") / "manifest.json").write_text(json.dumps(manifest))
    assert cause in refusal("classify", TEN_COMMANDS, "--model", tmp_path / "m")


@pytest.mark.parametrize("pattern", ["manifest.json", "stage0.*"])
def test_huge_files_in_a_bundle(tmp_path, pattern):
    for path in shutil.copytree(SHIPPED, tmp_path / "m").glob(pattern):
        swell(path, 2 << 30)
    assert "over the limit" in refusal("classify", TEN_COMMANDS, "--model", tmp_path / "m")


@pytest.mark.parametrize(("claims_less", "cause"), [(False, "over the limit"), (True, "whole zip")])
@pytest.mark.pure_python
def test_a_zip_that_expands_hugely(tmp_path, claims_less, cause):
    with zipfile.ZipFile(tmp_path / "m.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        archive.write(SHIPPED / "manifest.json", "manifest.json")
        archive.writestr("stage0.onnx", b"")
        with archive.open("stage0.tflite", "w") as member:
            member.writelines([bytes(1 << 20)] * 450)
        if claims_less:
            archive.getinfo("stage0.tflite").file_size = 1_000
    assert cause in refusal("inspect", tmp_path / "m.zip")


@pytest.mark.parametrize(
    ("rate", "channels", "cause"), [(1, 1, "4000"), (10**9, 1, "384000"), (RATE, 1_000, "channels")]
)
def test_audio(tmp_path, rate, channels, cause):
    soundfile.write(tmp_path / "a.wav", np.zeros((10, channels)), rate)
    header = (tmp_path / "a.wav").read_bytes()[:40] + struct.pack("<I", 1 << 30)
    (tmp_path / "a.wav").write_bytes(header)
    assert cause in refusal("classify", swell(tmp_path / "a.wav", 1 << 30))


@pytest.mark.parametrize(
    ("arguments", "text", "size", "cause"),
    [
        (["tree", "--counts"], "label,count\n" + "a,1\n" * 30_000, 5 << 30, "4 GiB"),
        (
            ["tree", "--counts"],
            "label,count\n" + "".join(f"{n},1\n" for n in range(50_000)),
            0,
            "limit of 1000",
        ),
        (["tree"], f"path,label\na.wav,{'x' * 300}\n", 0, "too long"),
        (["tree"], 'path,label\na.wav,"' + "x\n" * 100_000, 0, "field limit"),
        (["tree", "--counts", "c.csv", "--config"], "", 2 << 30, "1,048,576 characters"),
        (["tree", "--counts", "c.csv", "--config"], "tree = " + "[" * 100_000, 0, "not TOML"),
        (["train", "d", "-o", "r", "--tree"], '["a", ' * 200 + '"b"' + "]" * 200, 0, "over 100 nodes deep"),
        (["train", "d", "-o", "r", "--tree"], "", 2 << 30, "1,048,576 characters"),
        (["serve", "--sentences"], "", 2 << 30, "1,048,576 characters"),
    ],
    ids=range(9),
)
@pytest.mark.pure_python
def test_tables_and_settings(tmp_path, arguments, text, size, cause):
    (path := tmp_path / "given.csv").write_text(text)
    assert cause in refusal(*arguments, swell(path, size) if size else path)
