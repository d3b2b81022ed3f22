"""The trunk's network. Its middle blocks run at half the frame rate, which doubles their reach for free."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers, ops

from ehtnn.spotting.trunk import STRIDE

_KERNEL = 5
_STEM_CHANNELS, _STEM_BANDS = 24, 5
_CENTRE, _SPREAD = -5.0, 4.0  # Of log-mel power.

Past = Callable[[Any, int], Any]
"""Takes (batch, frames, channels) and a count, and puts that many earlier frames in front."""


@dataclass(frozen=True)
class Shape:
    width: int = 192
    """Channels of the middle blocks. The three outer ones have two thirds as many."""
    blocks: int = 6


class _Depthwise(keras.Layer):
    def build(self, shape: Any) -> None:
        self.taps = self.add_weight(
            (_KERNEL, shape[-1], 1), keras.initializers.RandomNormal(0, 0.3), name="taps"
        )

    def call(self, x: Any, training: bool = False) -> Any:
        if not training:
            return ops.depthwise_conv(x, self.taps)
        # On a CPU the gradient of shifted products is several times faster than the convolution's.
        count = x.shape[1] - _KERNEL + 1
        return sum(x[:, at : at + count] * self.taps[at, :, 0] for at in range(_KERNEL))

    def compute_output_shape(self, shape: Any) -> Any:
        return (shape[0], shape[1] and shape[1] - _KERNEL + 1, shape[2])


class _Block:
    def __init__(self, width: int, name: str, dropout: float) -> None:
        self._depthwise = _Depthwise(name=f"{name}_depthwise")
        self._norm = layers.BatchNormalization(momentum=0.95, scale=False, center=False, name=f"{name}_norm")
        self._expand = layers.Dense(2 * width, "relu", name=f"{name}_expand")
        self._dropout = layers.Dropout(dropout) if dropout else lambda x: x
        small = keras.initializers.VarianceScaling(0.1)
        self._project = layers.Dense(width, use_bias=False, kernel_initializer=small, name=f"{name}_project")

    def __call__(self, x: Any, past: Past) -> Any:
        hidden = self._expand(self._norm(self._depthwise(past(x, _KERNEL - 1))))
        return x + self._project(self._dropout(hidden))


class Trunk:
    """One set of layers, wired over whole rows for training, or over a state for streaming."""

    def __init__(self, shape: Shape, classes: int, dropout: float = 0.0) -> None:
        outer = self._outer = shape.width * 2 // 3
        self._stem = layers.Conv2D(
            _STEM_CHANNELS, (2 * STRIDE, _STEM_BANDS), (STRIDE, 2), activation="relu", name="stem"
        )
        self._entry = layers.Dense(outer, name="entry")
        self._early = [_Block(outer, f"early{i}", 0) for i in range(2)]
        self._down = layers.Dense(shape.width, name="down")
        self._middle = [_Block(shape.width, f"middle{i}", dropout) for i in range(shape.blocks)]
        self._up = layers.Dense(2 * outer, name="up")
        self._late = _Block(outer, "late", dropout)
        self._norm = layers.BatchNormalization(momentum=0.95, name="norm")
        self._head = layers.Dense(classes, name="head")

    def __call__(self, frames: Any, past: Past) -> tuple[Any, Any]:
        """From log-mel (batch, frames, bands): logits, and the hidden features that nodes may read."""
        x = self._stem(ops.expand_dims(past((frames - _CENTRE) / _SPREAD, STRIDE), -1))
        x = self._entry(_regrouped(x, x.shape[2] * x.shape[3]))
        for block in self._early:
            x = block(x, past)
        slow = self._down(_regrouped(x, 2 * self._outer))
        for block in self._middle:
            slow = block(slow, past)
        middle = x + _regrouped(self._up(slow), self._outer)
        x = self._norm(self._late(middle, past))
        return self._head(x), ops.concatenate([middle, x], axis=-1)

    @staticmethod
    def zero_past(x: Any, count: int) -> Any:
        return layers.ZeroPadding1D((count, 0))(x)

    def whole(self, frames: int | None, bands: int) -> keras.Model:
        """The model that is trained. It starts each row from a state of zeros."""
        given = keras.Input((frames, bands))
        return keras.Model(given, self(given, self.zero_past)[0])


def _regrouped(x: Any, channels: int) -> Any:
    return layers.Reshape((-1, channels))(x)
