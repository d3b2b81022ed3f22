"""The thesis's SVMs, on the CNNs' own images: one for all labels, or one at each node of a tree.

The RBF kernel is approximated from a sample of the clips, so the time grows only with their number.
"""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import LinearSVC

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.frontend import FrontEnd
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import SAMPLE_RATE
from ehtnn_trainer.data.windowing import example_mode
from ehtnn_trainer.families.thesis.images import RANGE_NATS, image, images_of, square_frontend
from ehtnn_trainer.papers.baselines.classical import Classical, Head
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.trees.arrange import trees_for

_LANDMARKS = 1_500
_PENALTIES = (10, 1, 100)
_BLOCK = 1_000


def fit_thesis_svm(dataset: Dataset, recipe: Recipe) -> Classical:
    """An SVM at each node, on the thesis's spectrograms, with an approximate RBF kernel."""
    examples, mode = dataset.examples, example_mode(dataset.examples.training, dataset.mode)
    recordings, frontend, count = (
        examples.training + examples.held_out,
        square_frontend(mode),
        len(examples.training),
    )
    images = images_of(recordings, frontend, mode)
    sample = _grey(images[np.random.default_rng(recipe.seed).permutation(count)[:_LANDMARKS]])
    spread = max(float(sample.var(axis=0).sum()), 1e-9)
    kernel = Nystroem(gamma=0.5 / spread, n_components=len(sample), random_state=0).fit(sample)
    rows = np.concatenate(
        [kernel.transform(_grey(images[at : at + _BLOCK])) for at in range(0, len(images), _BLOCK)]
    )
    heads = {}
    for index, (column, root) in enumerate(trees_for(dataset.counts, recipe).items()):
        estimators = {}
        for node in root.walk():
            branches = np.array([node.branches.get(item.clip.value(index), -1) for item in recordings])
            own = np.flatnonzero(branches >= 0)
            estimators[node.name] = _best_svm(rows, branches, own[own < count], own[own >= count])
        settings = {"C": [estimator.C for estimator in estimators.values()]}
        heads[column] = Head(
            root, partial(_features, frontend=frontend, mode=mode), estimators, kernel, settings
        )
    return Classical(heads, dataset.mode, SAMPLE_RATE)


def _grey(images: Floats) -> Floats:
    """Each image as one row, scaled as the CNN's first layer scales it."""
    rows = images.reshape(len(images), -1)
    return np.maximum(0, 1 + (rows - rows.max(axis=1, keepdims=True)) / np.float32(RANGE_NATS))


def _features(samples: Floats, frontend: FrontEnd, mode: Mode) -> Floats:
    return _grey(image(samples, frontend, mode)[None])[0]


def _best_svm(rows: Floats, branches: np.ndarray, training: np.ndarray, validation: np.ndarray) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        candidates = [
            LinearSVC(C=penalty, dual=True, random_state=0).fit(rows[training], branches[training])
            for penalty in _PENALTIES[: None if len(validation) else 1]
        ]
    if not len(validation):
        return candidates[0]
    return max(candidates, key=lambda svm: svm.score(rows[validation], branches[validation]))
