"""All that training needs to resume, in one file, so that it is there whole or not at all."""

import hashlib
import json
import logging
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ehtnn.writing import new_file
from ehtnn_trainer.training.fitted import History

log = logging.getLogger("ehtnn.trainer")


def network_fingerprint(model: keras.Model) -> str:
    """A digest of the layers, their settings and wiring, and the weights. Take it before training starts.

    It belongs in a checkpoint's name, or another network or another warm start could resume from it.
    """
    config, numbers = model.get_config(), dict[str, int]()

    def collect(item: Any) -> None:
        if isinstance(item, dict) and isinstance(item.get("name"), str):
            numbers.setdefault(item["name"], len(numbers))
        for part in (
            item.values() if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
        ):
            collect(part)

    def anonymous(item: Any) -> Any:
        """Keras numbers its layers and shared objects across the whole process."""
        if isinstance(item, dict):
            return {key: anonymous(part) for key, part in item.items() if key != "shared_object_id"}
        if isinstance(item, list | tuple):
            return [*map(anonymous, item)]
        return numbers.get(item, item) if isinstance(item, str) else item

    collect(config)
    digest = hashlib.sha256(ascii(anonymous(config)).encode())
    for weight in model.get_weights():
        digest.update(weight.tobytes())
    return digest.hexdigest()


def save_checkpoint(path: Path, model: keras.Model, history: History, *extras: np.ndarray) -> None:
    """`model` is compiled, and its optimiser is built."""
    values = [keras.ops.convert_to_numpy(variable) for variable in _variables(model)]
    with new_file(path) as file:
        np.savez(file, json.dumps(asdict(history)), *values, *extras)


def load_checkpoint(path: Path, model: keras.Model) -> tuple[History, list[np.ndarray]]:
    """The history and the extras. With no checkpoint they are empty, and the model is left as it is."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            text, *arrays = stored.values()
    except FileNotFoundError:
        return History(), []
    except (zipfile.BadZipFile, ValueError, EOFError):
        log.warning("The checkpoint is damaged, so training starts again.")
        return History(), []
    variables = _variables(model)
    for variable, value in zip(variables, arrays, strict=False):
        variable.assign(value)
    return History(**json.loads(text.item())), arrays[len(variables) :]


def _variables(model: keras.Model) -> list[keras.Variable]:
    """With the state of dropout's generators, which a file of weights leaves out."""
    return [*model.variables, *model.optimizer.variables]
