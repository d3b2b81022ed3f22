"""The inference libraries behind one interface: a model file becomes a function of tensors."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.errors import (
    BundleError,
    DependencyError,
    EhtnnError,
    UsageError,
    is_intel_mac,
    missing_extra,
    nearest,
)

Runner: TypeAlias = Callable[..., Sequence[Floats]]
"""One stage, ready to run on its input, and its state if it has one. It belongs to one thread at a time."""


@dataclass(frozen=True)
class Engine:
    name: str
    file_format: str
    package: str
    open: Callable[[bytes], Runner]


@contextmanager
def _loading(package: str) -> Iterator[None]:
    """A binary that was built for another NumPy fails with one of these, at import or at its first use."""
    try:
        yield
    except (ImportError, AttributeError, SystemError) as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise DependencyError(
            f"{package} does not load under NumPy {np.__version__} ({reason}). "
            f"Run: pip install --upgrade {package} numpy"
        ) from error


def _open_tflite(package: str, content: bytes) -> Runner:
    with _loading(package):
        interpreter = import_module(f"{package}.interpreter").Interpreter(
            model_content=content, num_threads=1
        )
    details, *others = interpreter.get_input_details()
    source, shape = details["index"], tuple[int, ...]()  # Tensors are allocated once their shape is known.
    outputs = [output["index"] for output in interpreter.get_output_details()]
    set_tensor, invoke, get_tensor = interpreter.set_tensor, interpreter.invoke, interpreter.get_tensor

    def run(tensor: Floats, state: Floats | None = None) -> list[Floats]:
        nonlocal shape
        if tensor.shape != shape:
            interpreter.resize_tensor_input(source, tensor.shape, strict=True)
            interpreter.allocate_tensors()
            shape = tensor.shape
        set_tensor(source, tensor)
        if state is not None:
            set_tensor(others[0]["index"], state)
        invoke()
        results = []
        for index in outputs:  # A plain loop calls Python functions faster than `map` does.
            results.append(get_tensor(index))
        return results

    return run


def import_onnxruntime() -> Any:
    # ONNX Runtime reports on its use over the network unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with _loading("onnxruntime"):
        return import_module("onnxruntime")


def _open_onnx(content: bytes) -> Runner:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # An ONNX file can name other files to take weights from. No path exists under the null device.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    sources = [item.name for item in session.get_inputs()]
    outputs = [item.name for item in session.get_outputs()]
    run, run_options = session.run, onnxruntime.RunOptions()  # Given none, each call would make its own.
    return lambda *tensors: run(outputs, dict(zip(sources, tensors, strict=True)), run_options)


# In order of preference.
ENGINES = {
    engine.name: engine
    for engine in (
        Engine("litert", "tflite", "ai_edge_litert", partial(_open_tflite, "ai_edge_litert")),
        Engine("onnx", "onnx", "onnxruntime", _open_onnx),
        Engine("tflite-runtime", "tflite", "tflite_runtime", partial(_open_tflite, "tflite_runtime")),
    )
}


def choose_engine(formats: Sequence[str], name: str | None = None) -> Engine:
    """The named engine, or the first installed one that reads one of `formats`."""
    if name is not None and name not in ENGINES:
        raise UsageError(f"There is no engine {name!r}. {nearest(str(name), [*ENGINES])}")
    asked = [ENGINES[name]] if name else list(ENGINES.values())
    able = [engine for engine in asked if engine.file_format in formats]
    if not able:
        wanted = asked[0].file_format
        raise BundleError(f"it has no {wanted} files", f"Export or build it again with --format {wanted}.")
    engine = next((engine for engine in able if find_spec(engine.package)), None)
    if engine is None:
        raise _not_installed(able)
    if engine.name == "tflite-runtime" and not np.__version__.startswith("1."):
        raise DependencyError('tflite-runtime crashes under NumPy 2. Run: pip install "numpy<2"')
    return engine


def _not_installed(able: Sequence[Engine]) -> DependencyError:
    """It advises only a package that has a wheel for this system."""
    has_tflite_runtime = sys.platform == "linux" and sys.version_info < (3, 12)
    if sys.maxsize < 2**32:
        has_wheel = {"tflite-runtime": has_tflite_runtime}
        otherwise = "Use a 64-bit system. On 32-bit Linux only tflite-runtime has one, for Python 3.11."
    else:
        has_wheel = {"litert": not is_intel_mac(), "onnx": True, "tflite-runtime": has_tflite_runtime}
        otherwise = "Use the onnx engine, with a bundle that has ONNX files."
    engine = next((engine for engine in able if has_wheel.get(engine.name)), None)
    if engine is None:
        return DependencyError(f"The {able[0].name} engine has no wheel for this system. {otherwise}")
    if engine.name == "onnx":
        return missing_extra("onnx", "Running ONNX files")
    package = engine.package.replace("_", "-")
    return DependencyError(f"The {engine.name} engine is not installed. Run: pip install {package}")


def usable_engines(formats: Sequence[str]) -> list[str]:
    """All that can run one of `formats` here. With none, the error says what to install."""
    found = [choose_engine(formats).name]
    for name in ENGINES:
        with suppress(EhtnnError):
            found.append(choose_engine(formats, name).name)
    return list(dict.fromkeys(found))
