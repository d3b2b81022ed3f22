"""AdamW, with Muon's orthogonalised steps for convolution kernels.

Keras's own Muon passes over every variable that is not a matrix, and so over all of a CNN.
"""

from math import prod, sqrt
from typing import Any

import keras
from keras import ops

_WEIGHT_DECAY = 0.1
_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_STEP_RMS = 0.2  # About that of Adam's steps, so that one learning rate serves both.


class ConvolutionMuon(keras.optimizers.Adam):
    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        # Keras's own weight decay would build and run the whole schedule again for each variable.
        self.assign_sub(variable, variable * _WEIGHT_DECAY * ops.cast(learning_rate, variable.dtype))
        if len(variable.shape) != 4:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        averaged = _MOMENTUM * momentum + gradient
        self.assign(momentum, averaged)
        shape = prod(variable.shape[:-1]), variable.shape[-1]
        step = _orthogonalise(ops.reshape(gradient + _MOMENTUM * averaged, shape))
        scale = _STEP_RMS * sqrt(max(shape)) * ops.cast(learning_rate, variable.dtype)
        self.assign_sub(variable, scale * ops.reshape(step, variable.shape))


def _orthogonalise(matrix: Any) -> Any:
    """Bring the singular values near 1, so that a rare label's direction moves as far as a common one's."""
    if matrix.shape[0] < matrix.shape[1]:
        return ops.transpose(_orthogonalise(ops.transpose(matrix)))
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (ops.sqrt(ops.sum(ops.square(matrix))) + 1e-7)
    for _ in range(_ITERATIONS):
        gram = ops.matmul(ops.transpose(x), x)
        x = a * x + ops.matmul(x, b * gram + c * ops.matmul(gram, gram))
    return x
