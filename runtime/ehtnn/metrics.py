"""How good a set of predictions is. Training, export and evaluation all report through this."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ehtnn.inference.router import Prediction

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class ClassScore:
    clips: int
    recall: float
    precision: float
    f1: float
    taken_for: dict[str, int]
    """Its row of the confusion matrix, without the zeros and the correct predictions."""


@dataclass(frozen=True)
class Scores:
    clips: int
    accuracy: float
    macro_recall: float
    macro_f1: float
    worst_class: str
    worst_class_recall: float
    calibration_error: float
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    classes: dict[str, ClassScore]


def score(truth: Sequence[str], predictions: Sequence[Prediction]) -> Scores:
    """Means are over the classes in `truth`."""
    right = [actual == predicted.label for actual, predicted in zip(truth, predictions, strict=True)]
    clips, claimed = Counter(truth), Counter(predicted.label for predicted in predictions)
    hits = Counter(actual for actual, correct in zip(truth, right, strict=True) if correct)
    mistakes: dict[str, Counter[str]] = defaultdict(Counter)
    for actual, predicted in zip(truth, predictions, strict=True):
        if actual != predicted.label:
            mistakes[actual][predicted.label] += 1
    classes = {
        label: ClassScore(
            clips=count,
            recall=hits[label] / count,
            precision=hits[label] / max(1, claimed[label]),
            f1=2 * hits[label] / (count + claimed[label]),
            taken_for=dict(mistakes[label].most_common()),
        )
        for label, count in sorted(clips.items())
    }
    worst = min(classes, key=lambda label: classes[label].recall)
    confidence = np.array([predicted.confidence for predicted in predictions])
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return Scores(
        clips=len(truth),
        accuracy=fmean(right),
        macro_recall=fmean(item.recall for item in classes.values()),
        macro_f1=fmean(item.f1 for item in classes.values()),
        worst_class=worst,
        worst_class_recall=classes[worst].recall,
        calibration_error=float(np.abs(np.bincount(bins, confidence - right)).sum() / len(truth)),
        classes=classes,
    )


def largest_class_baseline(truth: Sequence[str]) -> Scores:
    """The scores of always answering with the commonest label."""
    ((label, count),) = Counter(truth).most_common(1)
    return score(truth, [Prediction(label, count / len(truth), (), {})] * len(truth))
