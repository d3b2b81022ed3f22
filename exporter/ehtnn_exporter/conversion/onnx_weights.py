"""Int8 weights in ONNX, with dynamic quantisation, in the forms that ONNX Runtime fuses into one kernel."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node

from ehtnn.audio.samples import Floats

# Weights are stored unsigned, since x86 processors that lack VNNI saturate on signed ones.
_ZERO = 128


class Product(keras.Layer):
    """A dense layer or 1 x 1 convolution as a bare MatMul. Keras's own adds a dozen operators on shapes."""

    def __init__(self, layer: layers.Dense | layers.Conv2D, scales_frames: bool) -> None:
        super().__init__()
        self._layer, self._scales_frames = layer, scales_frames
        self.kernel = keras.Variable(tf.reshape(layer.kernel, layer.kernel.shape[-2:]), trainable=False)

    def call(self, x: Any) -> Any:
        if self._scales_frames:
            peak = tf.reduce_max(tf.abs(x), -1, keepdims=True) + 1e-9
            y = tf.matmul(x / peak, self.kernel) * peak
        else:
            y = tf.matmul(x, self.kernel)
        return self._layer.activation(y + self._layer.bias if self._layer.use_bias else y)


def with_products(network: keras.Model) -> keras.Model:
    """The same function, with a `Product` wherever one serves."""
    # ONNX quantises a whole tensor by one scale, so an encoder's few huge frames would erase the others.
    # A network with a state takes a few frames at a time, and more operators would only slow it.
    scales_frames = len(network.inputs) == 1

    def call(layer: keras.Operation, *args: Any, **options: Any) -> Any:
        is_pointwise = isinstance(layer, layers.Conv2D) and layer.kernel_size == layer.strides == (1, 1)
        if isinstance(layer, layers.Dense) or (is_pointwise and layer.groups == 1):
            return Product(layer, scales_frames)(*args)
        return layer(*args, **options)

    return keras.models.clone_model(network, clone_function=lambda layer: layer, call_function=call)


def store_as_int8(graph: Any, name: str, kernel: Floats) -> None:
    """Define the tensor `name` of an ONNX graph. A matrix stays in 8 bits in memory, and is multiplied so."""
    scale = np.abs(kernel).max(axis=tuple(range(kernel.ndim - 1)), initial=1e-12) / (_ZERO - 1)
    levels = np.rint(kernel / scale)
    stored = {"scale": scale}
    if kernel.ndim == 2:
        stored |= {"levels": (levels + _ZERO).astype(np.uint8), "zero": np.array(_ZERO, np.uint8)}
        (at,) = (at for at, node in enumerate(graph.node) if name in node.input)
        product = graph.node.pop(at)
        steps = _integer_product(product.input[0], name, product.output[0])
    else:  # ONNX Runtime works these out once, unlike a DequantizeLinear.
        stored["levels"], at = levels.astype(np.int8), 0
        steps = [
            make_node("Cast", [f"{name}/levels"], [f"{name}/float"], to=TensorProto.FLOAT),
            make_node("Mul", [f"{name}/float", f"{name}/scale"], [name]),
        ]
    graph.initializer.extend(numpy_helper.from_array(x, f"{name}/{part}") for part, x in stored.items())
    for step in reversed(steps):
        graph.node.insert(at, step)


def _integer_product(source: str, kernel: str, result: str) -> list[Any]:
    levels, step, zero, sums, floats, scale = (
        f"{result}/{part}" for part in ("levels", "step", "zero", "sums", "floats", "scale")
    )
    return [
        make_node("DynamicQuantizeLinear", [source], [levels, step, zero]),
        make_node("MatMulInteger", [levels, f"{kernel}/levels", zero, f"{kernel}/zero"], [sums]),
        make_node("Cast", [sums], [floats], to=TensorProto.FLOAT),
        make_node("Mul", [step, f"{kernel}/scale"], [scale]),
        make_node("Mul", [floats, scale], [result]),
    ]
