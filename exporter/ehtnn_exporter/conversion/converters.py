"""One Keras network to one TFLite or ONNX file. Tensors go in and out as float32 at any precision."""

import hashlib
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from ehtnn.audio.samples import Floats
from ehtnn.cache import private_cache, verified, with_checksum
from ehtnn.inference.engines import import_onnxruntime
from ehtnn.writing import write_bytes
from ehtnn_exporter.options import FLOAT32, INT8, INT8_WEIGHTS

_INPUT_NAMES = ("input", "state")
_ONNX_OPSET = 17


def _as_function(network: keras.Model, given: Sequence[keras.Variable] = ()) -> Any:
    """The `given` weights are further inputs."""

    count = len(network.inputs)

    def call(*tensors: Any) -> Any:
        with keras.StatelessScope(list(zip(given, tensors[count:], strict=True))):
            return keras.tree.flatten(
                network([*tensors[:count]] if count > 1 else tensors[0], training=False)
            )

    names = zip(network.inputs, _INPUT_NAMES, strict=False)
    specs = [tf.TensorSpec((1, *source.shape[1:]), tf.float32, name) for source, name in names]
    specs += [tf.TensorSpec(weight.shape, name=f"kernel{i}") for i, weight in enumerate(given)]
    return tf.function(call, specs, autograph=False)


def to_tflite(network: keras.Model, precision: str, calibration: Sequence[Floats]) -> bytes:
    """The file's content. For int8, `calibration` holds inputs with a batch axis of 1."""
    # Freezing is several times quicker than a round trip through a SavedModel, and keeps outputs in order.
    frozen = convert_variables_to_constants_v2(_as_function(network).get_concrete_function())
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    if precision != FLOAT32:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == INT8:
        converter.representative_dataset = lambda: ([tensor] for tensor in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


def to_onnx(network: keras.Model, precision: str, calibration: Sequence[Floats]) -> bytes:
    """As `to_tflite`. Int8 is in the QDQ format."""
    import_onnxruntime()
    import tf2onnx

    from ehtnn_exporter.conversion.onnx_weights import Product, store_as_int8, with_products

    kernels = []
    if precision == INT8_WEIGHTS:
        network = with_products(network)
        # The converter holds dozens of copies of each constant, so the kernels are put in afterwards.
        kernels = [x.kernel for x in network.layers if isinstance(x, (keras.layers.Conv2D, Product))]
    function = _as_function(network, kernels)
    graph, _ = tf2onnx.convert.from_function(function, function.input_signature, opset=_ONNX_OPSET)
    for kernel, source in zip(kernels, graph.graph.input[len(network.inputs) :], strict=True):
        store_as_int8(graph.graph, source.name, kernel.numpy())
    del graph.graph.input[len(network.inputs) :]
    return _quantised_onnx(graph, calibration) if precision == INT8 else graph.SerializeToString()


def _quantised_onnx(graph: Any, calibration: Sequence[Floats]) -> bytes:
    from onnxruntime import quantization

    feeds = iter({graph.graph.input[0].name: tensor} for tensor in calibration)
    with tempfile.TemporaryDirectory() as scratch:
        plain, prepared, quantised = (Path(scratch, f"{name}.onnx") for name in ("a", "b", "c"))
        plain.write_bytes(graph.SerializeToString())
        quantization.quant_pre_process(plain, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            quantised,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            # Without this, x86 processors that lack VNNI saturate and give wrong answers.
            reduce_range=True,
        )
        return quantised.read_bytes()


CONVERTERS: dict[str, Callable[[keras.Model, str, Sequence[Floats]], bytes]] = {
    "tflite": to_tflite,
    "onnx": to_onnx,
}


def convert(network: keras.Model, file_format: str, precision: str, calibration: Sequence[Floats]) -> bytes:
    """Only full int8 needs `calibration`. An encoder can take a minute and never changes, so it is cached."""
    cached = (
        private_cache("encoders") / f"{_digest(network)}.{file_format}" if precision == INT8_WEIGHTS else None
    )
    if cached and cached.exists() and (stored := verified(cached.read_bytes())):
        return stored
    with quietly():
        content = CONVERTERS[file_format](network, precision, calibration)
    if cached:
        write_bytes(cached, with_checksum(content))
    return content


def _digest(network: keras.Model) -> str:
    structure = [(type(step).__name__, step.output.shape) for step in network.operations]
    digest = hashlib.sha256(ascii((version("ehtnn"), tf.__version__, structure)).encode())
    for weight in network.weights:
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:32]


@contextmanager
def quietly() -> Iterator[None]:
    """The converters print and warn about matters that a user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            yield
    finally:
        logging.disable(before)
