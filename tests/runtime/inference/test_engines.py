"""What is said when an engine is missing or broken."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from ehtnn.errors import DependencyError
from ehtnn.inference import engines
from helpers import TEN_COMMANDS, one_error, run_cli


@pytest.mark.parametrize(
    ("engine", "file", "source"),
    [
        ("onnx", "onnxruntime/__init__.py", "raise ImportError('numpy.core.multiarray failed to import')"),
        ("litert", "ai_edge_litert/interpreter.py", "raise AttributeError('_ARRAY_API not found')"),
        ("litert", "ai_edge_litert/interpreter.py", "def Interpreter(**_): raise SystemError"),
    ],
)
def test_an_engine_built_for_another_numpy_is_not_blamed_on_the_bundle(tmp_path, engine, file, source):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).with_name("__init__.py").touch()
    (tmp_path / file).write_text(source)
    error = one_error(
        run_cli("classify", TEN_COMMANDS, "--engine", engine, env={"PYTHONPATH": str(tmp_path)})
    )
    assert "NumPy" in error and "pip install --upgrade" in error and "bundle" not in error


@pytest.mark.parametrize(
    ("system", "bits", "python", "formats", "advice"),
    [
        ("linux", 64, 13, ["tflite", "onnx"], "pip install ai-edge-litert"),
        ("linux", 32, 11, ["tflite", "onnx"], "pip install tflite-runtime"),
        ("linux", 32, 13, ["tflite", "onnx"], "no wheel for this system. Use a 64-bit system"),
        ("linux", 32, 11, ["onnx"], "no wheel for this system. Use a 64-bit system"),
        ("darwin", 64, 13, ["tflite", "onnx"], r"\[onnx\]"),
        ("darwin", 64, 13, ["tflite"], "no wheel for this system. Use the onnx engine"),
    ],
)
def test_only_a_wheel_that_exists_is_advised(monkeypatch, system, bits, python, formats, advice):
    pretend = SimpleNamespace(platform=system, maxsize=2 ** (bits - 1) - 1, version_info=(3, python, 0))
    monkeypatch.setattr(engines, "sys", pretend)
    monkeypatch.setattr(engines, "is_intel_mac", lambda: system == "darwin")
    monkeypatch.setattr(engines, "find_spec", lambda _: None)
    with pytest.raises(DependencyError, match=advice):
        engines.choose_engine(formats)


def test_the_library_leaves_descriptors_alone():
    program = "import os; del os.dup2; import ehtnn; ehtnn.load()"
    subprocess.run([sys.executable, "-c", program], check=True)
