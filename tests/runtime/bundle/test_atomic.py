import shutil

import pytest

from ehtnn.bundle.atomic import replacing
from ehtnn.bundle.writer import BUNDLE_FILES
from ehtnn.errors import ExportError

MODEL = ["manifest.json", "stage0.onnx"]


def fill(folder, names, text="old"):
    folder.mkdir()
    for name in names:
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_model_is_replaced_only_when_asked_and_only_by_a_whole_one(tmp_path):
    target = fill(tmp_path / "model", MODEL)
    before = contents(tmp_path)
    with pytest.raises(ExportError, match="--overwrite"), replacing(target, BUNDLE_FILES, False):
        pass
    with pytest.raises(OSError, match="disk"), replacing(target, BUNDLE_FILES, True) as new:
        fill(new, MODEL[:1], "new")
        raise OSError("The disk is full")
    assert contents(tmp_path) == before
    with replacing(target, BUNDLE_FILES, True) as new:
        fill(new, MODEL, "new")
    assert contents(tmp_path) == dict.fromkeys(before, b"new")


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    "names", [["1.wav"], ["manifest.json"], ["manifest.json", "stage0.keras"], [*MODEL, "NOTES.txt"]]
)
def test_what_holds_anything_else_is_never_replaced(tmp_path, names, zipped):
    target = fill(tmp_path / "mine", names)
    if zipped:
        target = tmp_path / shutil.make_archive(target, "zip", target)
    with pytest.raises(ExportError, match="another place"), replacing(target, BUNDLE_FILES, True):
        pass
