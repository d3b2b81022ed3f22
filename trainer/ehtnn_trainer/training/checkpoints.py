"""All that training needs to resume, in one file, so that it is there whole or not at all."""

import json
import logging
import zipfile
from dataclasses import asdict
from pathlib import Path

import keras
import numpy as np

from ehtnn.writing import new_file
from ehtnn_trainer.training.fitted import History

log = logging.getLogger("ehtnn.trainer")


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
