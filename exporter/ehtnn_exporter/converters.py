"""One Keras network to one TFLite or ONNX file. Tensors go in and out as float32 at any precision."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from ehtnn.audio import Floats
from ehtnn.engines import import_onnxruntime

_INPUT_NAME = "input"
_ONNX_OPSET = 17


def _as_function(network: keras.Model) -> Any:
    spec = tf.TensorSpec((1, *network.inputs[0].shape[1:]), tf.float32, _INPUT_NAME)
    return tf.function(lambda x: keras.tree.flatten(network(x, training=False)), [spec], autograph=False)


def to_tflite(network: keras.Model, calibration: Sequence[Floats] | None) -> bytes:
    """Full int8 when there is calibration data, else float32."""
    # Freezing is several times quicker than a round trip through a SavedModel, and keeps outputs in order.
    frozen = convert_variables_to_constants_v2(_as_function(network).get_concrete_function())
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([tensor] for tensor in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


def to_onnx(network: keras.Model, calibration: Sequence[Floats] | None) -> bytes:
    """Int8 (QDQ) when there is calibration data, else float32."""
    import_onnxruntime()
    import tf2onnx
    from onnxruntime import quantization

    function = _as_function(network)
    graph, _ = tf2onnx.convert.from_function(function, function.input_signature, opset=_ONNX_OPSET)
    if calibration is None:
        return graph.SerializeToString()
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


CONVERTERS: dict[str, Callable[[keras.Model, Sequence[Floats] | None], bytes]] = {
    "tflite": to_tflite,
    "onnx": to_onnx,
}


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
