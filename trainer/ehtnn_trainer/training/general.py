"""The shipped starting point: a trunk and a gate that have heard much speech and sound."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import ehtnn_models
from ehtnn.corpora import Clip
from ehtnn.tree import UNKNOWN
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording, decode

_FOLDER = Path(ehtnn_models.__file__).parent / "general"
WEIGHTS = _FOLDER / "weights.npz"
OTHER_WORDS = _FOLDER / "other-words.opus"


def other_words() -> list[Recording]:
    """Long recordings of synthetic words, with a pause after each."""
    return decode([Clip(OTHER_WORDS, UNKNOWN)], SAMPLE_RATE)[0]


def general_weights(part: str) -> list[np.ndarray]:
    """Of the "trunk" or the "gate", in the order of its layers."""
    with np.load(WEIGHTS) as stored:
        return [stored[name].astype(np.float32) for name in stored.files if name.startswith(part)]


def save_general_weights(trunk: Sequence[np.ndarray], gate: Sequence[np.ndarray]) -> None:
    parts = {"trunk": trunk, "gate": gate}
    arrays = {f"{part}{index}": array for part, each in parts.items() for index, array in enumerate(each)}
    np.savez_compressed(WEIGHTS, allow_pickle=False, **arrays)
