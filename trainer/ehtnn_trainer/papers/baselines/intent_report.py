"""The intent report's pipeline: grid features, then a random forest or an SVM chosen by grid search."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ehtnn.audio.samples import Floats
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import Recording, at_rate
from ehtnn_trainer.data.splits import split_recordings
from ehtnn_trainer.data.windowing import in_parts
from ehtnn_trainer.papers.baselines.classical import Classical, Head
from ehtnn_trainer.papers.baselines.grid_features import (
    SAMPLE_RATE,
    grid,
    grid_features,
    is_audible,
    spectrogram,
)
from ehtnn_trainer.papers.baselines.resampling import resampled
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.trees.arrange import trees_for

CELLS = (10, 7, 5)
TREE_COUNTS = (50, 100, 300, 500, 1_000)
_DEPTHS = (None, 100, 50, 15, 10, 5)
_CRITERIA = ("entropy", "gini")
_PENALTIES = (1, 10, 100)
_GAMMAS = ("auto", 0.1, 1)
_SEARCH_SHARE = 0.2

Settings = dict[str, Any]


@dataclass(frozen=True)
class Learner:
    make: Callable[[Settings, int], Any]
    candidates: Callable[[Floats, np.ndarray, int], Iterator[tuple[Settings, Any]]]
    """Each setting of the grid, with an estimator that is fitted with it."""
    unsearched: Settings


def _forest(settings: Settings, seed: int) -> Any:
    return RandomForestClassifier(**settings, random_state=seed)


def _forests(rows: Floats, labels: np.ndarray, seed: int) -> Iterator[tuple[Settings, Any]]:
    """The whole grid, with no forest grown twice.

    A larger forest extends a smaller one, and a limit on depth that no tree reached changes nothing.
    """
    for criterion in _CRITERIA:
        reached = None
        for depth in _DEPTHS:
            if depth is not None and reached is not None and depth > reached:
                continue
            settings = {"criterion": criterion, "max_depth": depth}
            forest = _forest(settings, seed).set_params(warm_start=True)
            for count in TREE_COUNTS:
                yield (
                    settings | {"n_estimators": count},
                    forest.set_params(n_estimators=count).fit(rows, labels),
                )
            reached = reached or max(tree.get_depth() for tree in forest.estimators_)


def _svm(settings: Settings, _seed: int) -> Any:
    return make_pipeline(StandardScaler(), SVC(**settings))


def _svms(rows: Floats, labels: np.ndarray, seed: int) -> Iterator[tuple[Settings, Any]]:
    for penalty, gamma in product(_PENALTIES, _GAMMAS):
        settings = {"C": penalty, "gamma": gamma}
        yield settings, _svm(settings, seed).fit(rows, labels)


FOREST = Learner(_forest, _forests, {"criterion": "entropy", "max_depth": 50, "n_estimators": 1_000})
SVM = Learner(_svm, _svms, {"C": 10, "gamma": "auto"})


def fit_intent_report(dataset: Dataset, recipe: Recipe, learner: Learner) -> Classical:
    """Search on an 80/20 split of all that it may train on, then fit the best setting to the whole."""
    recordings = _audible(at_rate(dataset.split.training + dataset.split.held_out, SAMPLE_RATE))
    validation = {item.digest for item in split_recordings(recordings, _SEARCH_SHARE, recipe.seed).held_out}
    is_validation = np.array([item.digest in validation for item in recordings])
    if dataset.mode.cuts_columns:
        recordings = in_parts(recordings, len(dataset.columns), dataset.mode)
        is_validation = is_validation.repeat(len(dataset.columns))
    pictures = (spectrogram(item.samples(), recipe.features) for item in progress(recordings, "Features"))
    by_clip = ([grid(picture, cells) for cells in CELLS] for picture in pictures)
    tables = dict(zip(CELLS, map(np.stack, zip(*by_clip, strict=True)), strict=True))
    heads = {}
    for index, (column, root) in enumerate(trees_for(dataset.counts, recipe).items()):
        labels = np.array([root.branches.get(item.clip.value(index), -1) for item in recordings])
        own, cells, settings = labels >= 0, CELLS[0], learner.unsearched
        # scikit-learn suspects a regression task when nearly every clip has a label of its own.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if recipe.grid_search and (own & is_validation).any():
                cells, settings = _search(
                    tables, labels, own & ~is_validation, own & is_validation, learner, recipe
                )
            fold = resampled(tables[cells][own], labels[own], recipe.resampling, recipe.seed)
            estimator = learner.make(settings, recipe.seed).fit(*fold)
        features = partial(grid_features, features=recipe.features, cells=cells)
        heads[column] = Head(root, features, {root.name: estimator}, settings={"N": cells, **settings})
    return Classical(heads, dataset.mode, SAMPLE_RATE)


def _audible(recordings: Sequence[Recording]) -> list[Recording]:
    """A label that has no audible clip, as `_silence_` may not, keeps those that it has."""
    audible = [is_audible(item.samples()) for item in recordings]
    audible_labels = {item.label for item, keep in zip(recordings, audible, strict=True) if keep}
    return [
        item
        for item, keep in zip(recordings, audible, strict=True)
        if keep or item.label not in audible_labels
    ]


def _search(
    tables: dict[int, Floats],
    labels: np.ndarray,
    training: np.ndarray,
    validation: np.ndarray,
    learner: Learner,
    recipe: Recipe,
) -> tuple[int, Settings]:
    def trials() -> Iterator[tuple[float, int, Settings]]:
        for cells, rows in tables.items():
            fold = resampled(rows[training], labels[training], recipe.resampling, recipe.seed)
            for settings, estimator in learner.candidates(*fold, recipe.seed):
                yield estimator.score(rows[validation], labels[validation]), cells, settings

    return max(progress(trials(), "Grid search", unit="setting"), key=lambda trial: trial[0])[1:]
