"""Logistic regression around prior weights, by Newton's method, in NumPy alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats

_MOST_STEPS, _CONVERGED = 25, 0.05
_FAINT = 1e-4
# Examples that the prior gets far wrong have no curvature, so Newton's step can be far too long.
_STEP_SIZES = (*(0.4**power for power in range(12)), 0.0)


def fit_logistic(
    vectors: Floats, targets: NDArray[Any], weights: NDArray[Any], prior: Floats, spreads: Floats
) -> tuple[Floats, Floats]:
    """The coefficients, under a Gaussian prior of means `prior` and deviations `spreads`.

    Also returns each example's logit as if it had been left out (to first order), since a threshold that is
    set on the fitted logits of negatives would be too low.
    """
    scaled, offsets = vectors * spreads, vectors @ prior
    found: NDArray[Any] = np.zeros(len(prior), np.float32)
    logits = offsets

    def loss(logits: Floats, found: NDArray[Any]) -> float:
        return float(weights @ (np.logaddexp(0, logits) - targets * logits) + found @ found / 2)

    for _ in range(_MOST_STEPS):
        chances = 0.5 + 0.5 * np.tanh(logits / 2)
        errors, curvature = weights * (chances - targets), weights * chances * (1 - chances)
        rooted = (
            scaled[curvature > _FAINT] * np.sqrt(curvature[curvature > _FAINT], dtype=np.float32)[:, None]
        )
        hessian = rooted.T @ rooted + np.eye(len(prior), dtype=np.float32)
        step = np.linalg.solve(hessian, errors.astype(np.float32) @ scaled + found)
        before, change = loss(logits, found), scaled @ step
        size = min(_STEP_SIZES, key=lambda size: loss(logits - size * change, found - size * step))
        found, logits = found - size * step, logits - size * change
        if before - loss(logits, found) < _CONVERGED:
            break
    leverage = np.einsum("ij,ij->i", scaled @ np.linalg.inv(hessian), scaled)
    left_out = logits + errors * leverage / np.maximum(1 - curvature * leverage, 0.05)
    return (prior + spreads * found).astype(np.float32), left_out.astype(np.float32)
