import pytest

from ehtnn import Prediction
from ehtnn.metrics import largest_class_baseline, score


def test_scores_by_hand():
    heard = zip("aaabbx", [0.95, 0.95, 0.95, 0.55, 0.55, 0.95], strict=True)
    scores = score(list("aaaabb"), [Prediction(label, chance, (), {}) for label, chance in heard])
    assert scores.accuracy == pytest.approx(4 / 6)
    assert scores.macro_recall == pytest.approx((3 / 4 + 1 / 2) / 2)
    assert scores.macro_f1 == pytest.approx((6 / 7 + 1 / 2) / 2)
    assert (scores.worst_class, scores.worst_class_recall) == ("b", 0.5)
    assert scores.calibration_error == pytest.approx((4 * 0.2 + 2 * 0.05) / 6)


def test_the_baseline_answers_with_the_largest_class():
    scores = largest_class_baseline(list("abbb"))
    assert (scores.accuracy, scores.macro_recall, scores.worst_class_recall) == (0.75, 0.5, 0)
