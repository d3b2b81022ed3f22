"""A trunk's float weights, by name, so that any back end can train it further."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from ehtnn.bundle.reader import read_arrays
from ehtnn.errors import BundleError
from ehtnn.writing import new_file
from ehtnn_trainer.pretraining.network import Shape

WEIGHTS_NAME = "weights.npz"
Weights = Mapping[str, NDArray[Any]]


def save_weights(path: Path, model: keras.Model) -> None:
    """Kernels are halved in size. Variances could overflow float16, so vectors are not."""
    arrays: dict[str, Any] = {
        x.path: keras.ops.convert_to_numpy(x).astype(np.float16 if x.ndim > 1 else np.float32)
        for x in model.weights
    }
    with new_file(path) as file:
        np.savez_compressed(file, **arrays)


def read_weights(path: Path) -> Weights:
    """Raises `BundleError` if the file is missing or damaged."""
    weights = read_arrays(path.read_bytes(), path.name) if path.is_file() else {}
    if "down/bias" not in weights:
        raise BundleError(f"{path} has no weights of a trunk", "Give a folder that `ehtnn pretrain` wrote.")
    return weights


def shape_of(weights: Weights) -> Shape:
    blocks = sum(name.startswith("middle") and name.endswith("/taps") for name in weights)
    return Shape(len(weights["down/bias"]), blocks)


def assign_weights(model: keras.Model, weights: Weights, *, head: bool = True) -> None:
    """Without `head`, the last layer stays as it is, for other phones. Raises `BundleError` for a misfit."""
    for variable in model.weights:
        if head or not variable.path.startswith("head/"):
            if np.shape(weights.get(variable.path, ())) != tuple(variable.shape):
                raise BundleError(f"the trunk's weights for {variable.path} do not fit its network")
            variable.assign(weights[variable.path].astype(np.float32))
