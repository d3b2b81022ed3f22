"""A linear classifier on an encoder's layers. Cross-validation over speakers makes every choice."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from warnings import catch_warnings

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from ehtnn.audio.samples import Floats
from ehtnn_exporter.progress import progress

_FOLDS = 4
_POOLED_LAYERS = 2
_MOST_CHOOSING, _MOST_FITTING = 2_500, 30_000
_SHRINKAGE = 3.0
_C_VALUES = (0.001, 0.01)
"""The inverse strengths of L2 regularisation that are tried."""
_SCALES = np.geomspace(0.25, 200, 60)
_SMOOTHING = 0.01
_NEVER = -30.0


@dataclass(frozen=True)
class Examples:
    """Rows of `embeddings`, each with its label's number and its speaker."""

    embeddings: np.ndarray
    rows: np.ndarray
    labels: np.ndarray
    speakers: np.ndarray
    label_count: int

    @staticmethod
    def of(
        embeddings: np.ndarray, labels: np.ndarray, speakers: Sequence[Hashable], count: int
    ) -> "Examples":
        """A label of -1 is absent."""
        numbers: dict[Hashable, int] = {}
        numbered = np.array([numbers.setdefault(speaker, len(numbers)) for speaker in speakers])
        return Examples(embeddings, np.arange(len(labels)), labels, numbered, count).take(labels >= 0)

    def take(self, which: np.ndarray) -> "Examples":
        return replace(self, rows=self.rows[which], labels=self.labels[which], speakers=self.speakers[which])

    def at_most(self, count: int) -> "Examples":
        """The commonest labels give up clips first."""
        order = np.random.default_rng(0).permutation(len(self.rows))
        counters = [itertools.count() for _ in range(self.label_count)]
        ranks = [next(counters[label]) for label in self.labels[order].tolist()]
        return self.take(np.sort(order[np.argsort(ranks, kind="stable")[:count]]))

    def features(self, layers: range) -> Floats:
        return side_by_side(self.embeddings, layers, self.rows)

    @property
    def weights(self) -> np.ndarray:
        """A speaker's thousandth clip teaches less than their first, and so does a label's."""
        weights = np.bincount(self.speakers)[self.speakers] ** -0.5
        weights *= np.bincount(self.labels, weights)[self.labels] ** -0.5
        return weights / weights.mean()


@dataclass(frozen=True)
class Probe:
    """Its logits are for labels that are equally frequent."""

    layers: range
    kernel: Floats
    bias: Floats

    def logits(self, features: Floats) -> Floats:
        return features @ self.kernel + self.bias


def side_by_side(embeddings: np.ndarray, layers: range, rows: np.ndarray | slice = slice(None)) -> Floats:
    chosen = embeddings[rows, layers.start : layers.stop]
    return chosen.reshape(len(chosen), len(layers) * chosen.shape[2]).astype(np.float32)


def fit_probes(columns: Sequence[Examples], *, deepest: bool = False) -> list[Probe]:
    """One for each label column, all on the same layers, so that they can share an encoder.

    Cross-validation chooses the layers, unless the `deepest` are asked for.
    """
    depth = columns[0].embeddings.shape[1]
    # The first third of an encoder knows sounds, and neither words nor accents.
    ends = range(depth if deepest else depth // 3 + 1, depth + 1)
    candidates = [range(max(0, end - _POOLED_LAYERS), end) for end in ends]
    fewer = [column.at_most(_MOST_CHOOSING) for column in columns]
    trials = {
        layers: [_cross_validate(column, layers) for column in fewer]
        for layers in progress(candidates[::-1], "Choosing a layer", unit="layer")
    }
    layers = min(trials, key=lambda each: sum(loss for loss, _, _ in trials[each]))
    probes = []
    for column, few, (_, c, scale) in zip(columns, fewer, trials[layers], strict=True):
        examples = column.at_most(_MOST_FITTING)
        # The scale was found for this balance of the clips against the penalty.
        (probe,) = _fit(examples, layers, [c * len(few.rows) * (1 - 1 / _FOLDS) / len(examples.rows)])
        probes.append(Probe(layers, scale * probe.kernel, scale * probe.bias))
    return probes


def _cross_validate(examples: Examples, layers: range) -> tuple[float, float, float]:
    """The least log loss on unseen speakers, with the C and the scale of logits that give it."""
    logits = np.full((len(_C_VALUES), len(examples.rows), examples.label_count), np.nan)
    for training, validation in _folds(examples):
        part = examples.take(training)
        if len(set(part.labels)) > 1:
            validation = validation[np.isin(examples.labels[validation], part.labels)]
            features = examples.take(validation).features(layers)
            logits[:, validation] = [probe.logits(features) for probe in _fit(part, layers, _C_VALUES)]
    scored = ~np.isnan(logits[0, :, 0])
    if not scored.any():
        return 0.0, _C_VALUES[-1], 1.0
    labels, weights = examples.labels[scored], examples.weights[scored]
    prior = np.log(np.bincount(labels, weights, examples.label_count) + 1e-9)

    def loss(index: int, scale: float) -> float:
        logs = log_softmax(scale * logits[index, scored] + prior, axis=1)
        # Without smoothing, a few clips that are all right would call for total certainty.
        each = (1 - _SMOOTHING) * logs[np.arange(len(logs)), labels] + _SMOOTHING * logs[
            :, np.unique(labels)
        ].mean(axis=1)
        return float(-np.average(each, weights=weights))

    return min(
        (loss(i, x), _C_VALUES[i], x) for i, x in itertools.product(range(len(_C_VALUES)), _SCALES.tolist())
    )


def _folds(examples: Examples) -> list[tuple[np.ndarray, np.ndarray]]:
    """By speaker, unless there are too few."""
    enough = len(set(examples.speakers)) >= _FOLDS
    groups = examples.speakers if enough else examples.rows
    count = min(_FOLDS, int(np.bincount(examples.labels).max()))
    if count < 2:
        return []
    with catch_warnings(action="ignore"):  # About labels that have fewer clips than there are folds.
        return [
            *StratifiedGroupKFold(count, shuffle=True, random_state=0).split(groups, examples.labels, groups)
        ]


def _fit(examples: Examples, layers: range, c_values: Sequence[float]) -> list[Probe]:
    """Logistic regression, after damping the directions in which clips of one label differ most."""
    features, labels, weights = examples.features(layers), examples.labels, examples.weights
    centre, spread = features.mean(axis=0), features.std(axis=0) + np.float32(1e-4)
    features = (features - centre) / spread
    present, places = np.unique(labels, return_inverse=True)
    means = np.stack([features[labels == label].mean(axis=0) for label in present])
    directions, variances = principal_axes(features - means[places])
    shrunk = directions * (1 - np.sqrt(_SHRINKAGE / (variances + _SHRINKAGE)))

    def damped(rows: Floats) -> Floats:
        return (rows - rows @ shrunk @ directions.T) / np.float32(np.sqrt(_SHRINKAGE))

    features, probes = damped(features), []
    for c in c_values:
        with catch_warnings(action="ignore"):
            fitted = LogisticRegression(C=c, max_iter=200, tol=1e-3).fit(features, places, weights)
        rows, offsets = fitted.coef_.astype(np.float32), fitted.intercept_
        if len(present) == 2:
            rows, offsets = np.concatenate([-rows, rows]) / 2, np.concatenate([-offsets, offsets]) / 2
        kernel, bias = (
            np.zeros((len(centre), examples.label_count), "f"),
            np.full(examples.label_count, _NEVER, "f"),
        )
        kernel[:, present] = (damped(rows) / spread).T
        offsets = offsets - np.log(np.bincount(places, weights))
        bias[present] = offsets - offsets.mean() - centre @ kernel[:, present]
        probes.append(Probe(layers, kernel, bias))
    return probes


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """Unit columns, and the variance along each. It works on whichever side of the matrix is shorter."""
    if len(rows) >= rows.shape[1]:
        variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
        return directions, np.maximum(variances, 0)
    variances, mixes = np.linalg.eigh(rows @ rows.T / len(rows))
    kept = variances > 1e-3
    return rows.T @ (mixes[:, kept] / np.sqrt(len(rows) * variances[kept])), variances[kept]
