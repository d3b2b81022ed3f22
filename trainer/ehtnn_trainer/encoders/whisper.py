"""Whisper's encoder in stock Keras layers, for a clip of any length up to the longest window."""

from collections.abc import Iterator
from itertools import islice
from math import sqrt
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from safetensors import SafetensorError, safe_open

from ehtnn_trainer.encoders.checkpoint import Checkpoint
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.networks import Tensor, normalise_level

ENCODER = "encoder"
FEWEST_FRAMES, MOST_FRAMES = 8, 1_002
_RANGE = 8.0  # Of log10 power, below the window's peak.
_PEAK = 1.0  # About that of speech at an ordinary level.


def whisper_input(spectrogram: Tensor) -> Tensor:
    """Whisper's own floor and scale, with every window brought to one level so that gain changes nothing."""
    scaled = layers.Rescaling(1 / 4, (_PEAK - _RANGE + 4) / 4)(normalise_level(spectrogram, _RANGE))
    return layers.Reshape((-1, 1, spectrogram.shape[2]))(scaled)


def hidden_states(checkpoint: Checkpoint, features: Tensor) -> Iterator[Tensor]:
    """Each layer's output, for features shaped (batch, frames, 1, bands). Only those asked for are read."""
    try:
        with safe_open(checkpoint.weights, "numpy") as stored:
            encoder = _Encoder(stored, checkpoint.heads)
            x = encoder.stem(features)
            for number in range(checkpoint.layers):
                yield (x := encoder.layer(x, f"layers.{number}"))
    except (SafetensorError, ValueError, TypeError, StopIteration) as error:
        raise RecipeError(
            f"{checkpoint.weights} is damaged, or is not the Whisper model that its config.json describes "
            f"({str(error)[:200]}). Download it again."
        ) from error


class _Encoder:
    def __init__(self, stored: Any, heads: int) -> None:
        self._stored, self._heads, self._names = stored, heads, set(stored.keys())
        self._prefix = next(x for x in self._names if x.endswith("conv1.weight")).removesuffix("conv1.weight")

    def stem(self, x: Tensor) -> Tensor:
        for name, stride in (("conv1", 1), ("conv2", 2)):
            kernel = self._read(f"{name}.weight").T[:, None]
            convolution = layers.Conv2D(kernel.shape[-1], (3, 1), (stride, 1), kernel_initializer="zeros")
            padded = layers.ZeroPadding2D((1, 0))(x)
            x = _gelu(_applied(convolution, padded, kernel, self._read(f"{name}.bias")))
        # Counting along the frames cuts the position table to the clip, with no need to know its length.
        places = ops.cast(ops.cumsum(ops.clip(x[..., 0], 1, 1), axis=1) - 1, "int32")
        table = self._read("embed_positions.weight")[: MOST_FRAMES // 2]
        return x + _applied(layers.Embedding(*table.shape, embeddings_initializer="zeros"), places, table)

    def layer(self, x: Tensor, name: str) -> Tensor:
        x = x + self._attention(self._normalised(x, f"{name}.self_attn_layer_norm"), f"{name}.self_attn")
        wide = _gelu(self._dense(self._normalised(x, f"{name}.final_layer_norm"), f"{name}.fc1"))
        return x + self._dense(wide, f"{name}.fc2")

    def _attention(self, x: Tensor, name: str) -> Tensor:
        size = x.shape[-1] // self._heads

        def by_head(part: str, order: tuple[int, ...], scale: float = 1.0) -> Tensor:
            split = layers.Reshape((-1, self._heads, size))(self._dense(x, f"{name}.{part}_proj", scale))
            return layers.Permute(order)(split)

        scores = ops.matmul(by_head("q", (2, 1, 3), 1 / sqrt(size)), by_head("k", (2, 3, 1)))
        mixed = layers.Permute((2, 1, 3))(ops.matmul(ops.softmax(scores), by_head("v", (2, 1, 3))))
        return self._dense(layers.Reshape((-1, 1, x.shape[-1]))(mixed), f"{name}.out_proj")

    def _dense(self, x: Tensor, name: str, scale: float = 1.0) -> Tensor:
        parts = ["weight", "bias"] if f"{self._prefix}{name}.bias" in self._names else ["weight"]
        weights = [scale * self._read(f"{name}.{part}").T for part in parts]
        # A Dense layer over a time axis of unknown length exports as a dozen operators on shapes.
        dense = layers.Conv2D(weights[0].shape[1], 1, use_bias=len(parts) > 1, kernel_initializer="zeros")
        return _applied(dense, x, weights[0][None, None], *weights[1:])

    def _normalised(self, x: Tensor, name: str) -> Tensor:
        scale, shift = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return _applied(layers.LayerNormalization(epsilon=1e-5), x, scale, shift)

    def _read(self, name: str) -> np.ndarray:
        return self._stored.get_tensor(self._prefix + name).astype(np.float32)


def _applied(layer: keras.Layer, x: Tensor, *weights: np.ndarray) -> Tensor:
    result = layer(x)
    layer.set_weights(weights)
    return result


def _gelu(x: Tensor) -> Tensor:
    """Keras's own becomes an operator that ONNX lacks. TFLite knows it only in just this form."""
    return (x * 0.5) * (ops.erf(x * sqrt(0.5)) + 1.0)


def pooled_encoder(checkpoint: Checkpoint, pooled_layers: range) -> keras.Model:
    """From a spectrogram to the means over time of those layers, counted from 0, side by side."""
    spectrogram = keras.Input((None, checkpoint.bands, 1))
    states = [*islice(hidden_states(checkpoint, whisper_input(spectrogram)), pooled_layers.stop)]
    # A few frames have huge values, and would rule a plain mean.
    levelled = (
        layers.LayerNormalization(epsilon=1e-5, center=False, scale=False)(states[i]) for i in pooled_layers
    )
    means = [layers.GlobalAveragePooling2D()(state) for state in levelled]
    return keras.Model(spectrogram, ops.concatenate(means, -1), name=ENCODER)
