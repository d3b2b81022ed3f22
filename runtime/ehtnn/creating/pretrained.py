"""A pretrained trunk's folder: a bundle with no phrases, and beside it what making phrases needs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.bundle.reader import SHIPPED_TRUNK, open_bundle, read_arrays
from ehtnn.creating.augmentation import FRAMES_A_SECOND, Augmenter
from ehtnn.errors import BundleError
from ehtnn.model import load
from ehtnn.spotting.keyword_search import costs_of
from ehtnn.spotting.phrase_features import CONTEXT_SCORES, PHONE_SCORES, PHRASE_SCORES, SEGMENTS, vector_size
from ehtnn.spotting.trunk import STRIDE

NEGATIVES_NAME, PRIOR_NAME = "negatives.npz", "prior.npz"
SPAN_ROWS = 512
"""The negatives are spans of this many rows."""
_CURE = "Give a folder that `ehtnn pretrain` wrote."
TYPICAL_SCORE = 6.0
_COST_STEP, _LEVEL_STEP, _FEATURE_STEP, _MEL_STEP = 1.0, 0.25, 0.75, 0.75


class _Arrays(dict[str, NDArray[Any]]):
    def __init__(self, path: Path) -> None:
        super().__init__(read_arrays(path.read_bytes(), path.name))
        self._path = path

    def __missing__(self, name: str) -> NoReturn:
        raise BundleError(f"{self._path} has no array {name!r}", _CURE)


class Pretrained:
    """Raises `BundleError` if the folder is not one that `ehtnn pretrain` wrote."""

    def __init__(self, folder: Path = SHIPPED_TRUNK) -> None:
        self._folder = folder
        if not (folder / NEGATIVES_NAME).is_file():
            raise BundleError(f"{folder} is no trunk", _CURE)
        self.model = load(folder)
        self.trunk, self.phones = self.model.spotter.trunk, self.model.spotter.settings.phones

    def files(self, formats: Sequence[str]) -> dict[str, bytes]:
        """The trunk's files, by name."""
        with open_bundle(self._folder) as bundle:
            (stage,) = bundle.manifest.stages.values()
            return {stage.files[name].path: bundle.checked(stage.files[name]) for name in formats}

    def numbers(self, phones: Sequence[str]) -> list[int]:
        return [self.phones.index(phone) + 1 for phone in phones]

    @cached_property
    def negatives(self) -> Floats:
        """The trunk's rows for hours of real speech in simulated rooms."""
        return unpack_rows(self._stored, self.trunk.classes)

    @cached_property
    def negative_costs(self) -> Floats:
        """For a `Lattice`."""
        costs = costs_of(self.negatives[:, : self.trunk.classes])
        return np.ascontiguousarray(costs.T).reshape(self.trunk.classes, -1, SPAN_ROWS)

    @cached_property
    def phone_priors(self) -> Floats:
        """Each phone's mean posterior in speech."""
        return np.exp(self.negatives[:, 1 : self.trunk.classes]).mean(axis=0)

    @property
    def hours(self) -> float:
        return len(self.negatives) * STRIDE / FRAMES_A_SECOND / 3600

    def augmenter(self, seed: int, noise: Sequence[Floats] = ()) -> Augmenter:
        """With the trunk's own talkers and noise, and any noise of the user's."""
        own_speech, own_noise = (
            list(self._stored[name] * np.float16(_MEL_STEP)) for name in ("speech", "noise")
        )
        return Augmenter(own_speech, [*own_noise, *noise], seed)

    def predicted_weights(self, phones: Sequence[int]) -> Floats:
        """A node for a phrase that nobody has said, from tables by each phone and its neighbours."""
        tables = self._prior
        by_phone = tables["own"][list(phones)] + tables["previous"][[0, *phones[:-1]]]
        by_phone += tables["next"][[*phones[1:], 0]]
        whole = tables["phrase"].copy()
        # So that the scores of rival phrases can be compared.
        whole[0] += TYPICAL_SCORE - (by_phone * tables["typical"][list(phones)]).sum()
        pooled = np.zeros(SEGMENTS * (by_phone.shape[1] - len(PHONE_SCORES)))
        return np.concatenate(
            [by_phone.ravel(), pooled, whole, np.zeros(len(CONTEXT_SCORES))], dtype=np.float32
        )

    def typical_features(self, phones: Sequence[int]) -> Floats:
        """The mean features of these phones where they were really said."""
        by_phone = self._prior["typical"][list(phones)]
        vector = np.zeros(vector_size(len(phones), by_phone.shape[1] - len(PHONE_SCORES)), np.float32)
        vector[: by_phone.size], vector[-len(PHRASE_SCORES + CONTEXT_SCORES)] = by_phone.ravel(), 1
        return vector

    @cached_property
    def _stored(self) -> Mapping[str, NDArray[Any]]:
        return _Arrays(self._folder / NEGATIVES_NAME)

    @cached_property
    def _prior(self) -> Mapping[str, NDArray[Any]]:
        return _Arrays(self._folder / PRIOR_NAME)


def pack_negatives(rows: Floats, classes: int, speech: Floats, noise: Floats) -> dict[str, NDArray[Any]]:
    """As coarse integers that compress well. `speech` and `noise` are equal chunks of `levelled` frames."""
    features = _whole(rows[:, classes + 1 :] / _FEATURE_STEP)
    has_features = np.count_nonzero(features, axis=1) > 0
    return {
        "costs": _whole(costs_of(rows[:, :classes]) / _COST_STEP),
        "levels": _whole(rows[:, classes] / _LEVEL_STEP),
        "has_features": has_features,
        "features": features[has_features],
        "speech": _whole(speech / _MEL_STEP),
        "noise": _whole(noise / _MEL_STEP),
    }


def unpack_rows(stored: Mapping[str, NDArray[Any]], classes: int) -> Floats:
    costs = stored["costs"] * np.float32(_COST_STEP)
    rows = np.zeros((len(costs), classes + 1 + stored["features"].shape[1]), np.float32)
    rows[:, :classes] = costs - np.log(np.exp(costs).sum(axis=1, keepdims=True))
    rows[:, classes] = stored["levels"] * np.float32(_LEVEL_STEP)
    rows[stored["has_features"], classes + 1 :] = stored["features"] * np.float32(_FEATURE_STEP)
    return rows


def _whole(values: Floats) -> NDArray[np.int8]:
    return np.clip(np.rint(values), -127, 127).astype(np.int8)
