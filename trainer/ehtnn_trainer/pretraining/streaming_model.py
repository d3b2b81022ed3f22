"""The trained trunk as a function of new frames and a state, in TFLite and ONNX with int8 weights."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ehtnn.audio.samples import Floats
from ehtnn.spotting.trunk import STRIDE
from ehtnn_exporter.conversion.converters import quietly, to_onnx, to_tflite
from ehtnn_exporter.options import INT8_WEIGHTS
from ehtnn_trainer.pretraining.network import Past, Trunk

_FEATURES = 48
_FAINT_PHONE = 0.15
"""Features fade to zero as the chance of any phone falls below this, so silent frames store in no space."""


def fit_projection(trunk: Trunk, rows: Floats) -> tuple[Floats, Floats]:
    """The kernel and bias that whiten the hidden features' main components, over frames with a phone."""
    given = keras.Input(rows.shape[1:])
    logits, hidden = keras.Model(given, trunk(given, trunk.zero_past)).predict(rows, 4, verbose=0)
    has_phone = logits.argmax(axis=-1) > 0
    spoken = hidden[has_phone] if has_phone.sum() > hidden.shape[-1] else np.concatenate(hidden)
    mean, spread = spoken.mean(axis=0), spoken.std(axis=0) + 1e-6
    variances, axes = np.linalg.eigh(np.cov((spoken - mean) / spread, rowvar=False))
    kernel = (axes / np.sqrt(np.maximum(variances, 1e-3)))[:, : -_FEATURES - 1 : -1] / spread[:, None]
    return kernel.astype(np.float32), (-mean @ kernel).astype(np.float32)


def streaming_model(trunk: Trunk, projection: tuple[Floats, Floats], bands: int) -> keras.Model:
    """Takes log-mel (1, frames, bands, 1) and a state. Gives the columns of `Trunk` rows, and a new state."""
    project = layers.Dense(_FEATURES)

    def rows(given: Any, past: Past) -> list[Any]:
        logits, hidden = trunk(layers.Reshape((-1, bands))(given), past)
        features, posteriors = project(hidden), ops.log_softmax(logits)
        presence = ops.minimum((1 - ops.exp(posteriors[:, :, :1])) / _FAINT_PHONE, 1.0)
        level = ops.log(ops.sum(ops.exp(layers.Reshape((-1, STRIDE * bands))(given)), axis=-1, keepdims=True))
        return [ops.concatenate([posteriors, level, features * presence], axis=-1)]

    model = with_state(rows, (None, bands, 1))
    project.set_weights(projection)
    return model


def with_state(network: Callable[[Any, Past], list[Any]], shape: tuple[int | None, ...]) -> keras.Model:
    """A causal network whose past is a second input, which it returns changed as its last output."""
    sizes: list[int] = []

    def measuring(x: Any, count: int) -> Any:
        sizes.append(count * x.shape[-1])
        return Trunk.zero_past(x, count)

    network(keras.Input(shape), measuring)
    given, state = keras.Input(shape), keras.Input((sum(sizes),))
    earlier, kept = iter(ops.split(state, np.cumsum(sizes)[:-1].tolist(), axis=1)), []

    def past(x: Any, count: int) -> Any:
        x = ops.concatenate([layers.Reshape((count, x.shape[-1]))(next(earlier)), x], axis=1)
        kept.append(layers.Reshape((count * x.shape[-1],))(x[:, -count:]))
        return x

    outputs = network(given, past)
    return keras.Model([given, state], [*outputs, ops.concatenate(kept, axis=1)])


def trunk_files(model: keras.Model) -> dict[str, bytes]:
    """By format. Activations stay in float between layers, so no calibration is needed."""
    model = _with_folded_norms(model)
    with quietly():
        return {
            "tflite": to_tflite(_rewired(model, _dense_as_convolution), INT8_WEIGHTS, ()),
            "onnx": to_onnx(model, INT8_WEIGHTS, ()),
        }


def _rewired(model: keras.Model, call: Callable[..., Any]) -> keras.Model:
    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)


class _FoldedDepthwise(keras.Layer):
    """A block's depthwise convolution and batch normalisation as one operator, which no converter finds."""

    def __init__(self, depthwise: keras.Layer, norm: layers.BatchNormalization) -> None:
        super().__init__()
        scale = 1 / np.sqrt(norm.moving_variance.numpy() + np.float32(norm.epsilon))
        self._taps = (depthwise.taps.numpy() * scale[:, None])[None]
        self._bias = -norm.moving_mean.numpy() * scale

    def call(self, x: Any) -> Any:
        return ops.reshape(
            ops.depthwise_conv(ops.expand_dims(x, 1), self._taps) + self._bias, (1, -1, x.shape[-1])
        )


def _with_folded_norms(model: keras.Model) -> keras.Model:
    def call(layer: keras.Operation, *args: Any, **options: Any) -> Any:
        block, _, part = layer.name.rpartition("_")
        if part == "depthwise":
            return _FoldedDepthwise(layer, model.get_layer(f"{block}_norm"))(*args)
        return args[0] if block and part == "norm" else layer(*args, **options)

    return _rewired(model, call)


class _Pointwise(keras.Layer):
    """tflite-runtime has no dense layer with int8 weights. As a batch, each frame gets its own scale."""

    def __init__(self, dense: layers.Dense) -> None:
        super().__init__()
        self._dense = dense

    def call(self, x: Any) -> Any:
        dense = self._dense
        y = ops.conv(ops.reshape(x, (-1, 1, 1, x.shape[-1])), ops.expand_dims(dense.kernel, (0, 1)))
        return ops.reshape(dense.activation(y + dense.bias if dense.use_bias else y), (1, -1, dense.units))


def _dense_as_convolution(layer: keras.Layer, *args: Any, **options: Any) -> Any:
    return _Pointwise(layer)(*args) if isinstance(layer, layers.Dense) else layer(*args, **options)
