"""Each recorded label's template, by linear discriminant analysis against other speech."""

from collections.abc import Mapping

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.creating.fitting.examples import Examples
from ehtnn.spotting.templates import pooled

_SHRINKAGE = 0.4  # A few recordings show only some of the ways in which speakers differ.
_ROWS_BEFORE, _ROWS_AFTER = 3, 9
_MOST_EXAMPLES = 400


def fit_templates(labels: Mapping[str, Examples], others: Examples, classes: int) -> dict[str, Floats]:
    """A template's score is the log likelihood ratio of its label to `others`."""
    means, scatter, count = [], 0.0, 0
    for examples in (others, *labels.values()):
        vectors = _vectors(examples, classes)
        means.append(vectors.mean(axis=0))
        scatter, count = scatter + (vectors - means[-1]).T @ (vectors - means[-1]), count + len(vectors)
    covariance = np.asarray(scatter) / count
    sphere = (covariance.diagonal().mean() + 1e-6) * np.eye(len(covariance))
    background, centres = means[0], np.array(means[1:])
    weights = np.linalg.solve((1 - _SHRINKAGE) * covariance + _SHRINKAGE * sphere, (centres - background).T).T
    bias = -(weights * (centres + background)).sum(axis=1) / 2
    return dict(zip(labels, np.column_stack([weights, bias]).astype(np.float32), strict=True))


def _vectors(examples: Examples, classes: int) -> Floats:
    """Of those that are said alone, without the constant."""
    alone = np.argsort(examples.is_preceded | examples.is_followed, kind="stable")
    alone = alone[: max(1, min(_MOST_EXAMPLES, (~examples.is_preceded & ~examples.is_followed).sum()))]
    spans = zip(examples.starts[alone] - _ROWS_BEFORE, examples.stops[alone] + _ROWS_AFTER, strict=True)
    return np.concatenate([pooled(examples.rows[None, first:stop], classes) for first, stop in spans])[:, :-1]
