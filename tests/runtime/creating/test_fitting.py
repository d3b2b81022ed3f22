"""The regression of a node, and the tail that sets its threshold."""

import numpy as np
import pytest

from ehtnn.creating.fitting.false_accepts import Tail
from ehtnn.creating.fitting.regression import fit_logistic


def problem(count=120, size=20):
    random = np.random.default_rng(0)
    vectors, truth = random.standard_normal((count, size), np.float32), random.standard_normal(size)
    targets = (vectors @ truth + 2 * random.logistic(size=count) > 0).astype(float)
    prior, spreads = random.normal(0, 0.3, size), random.uniform(0.2, 0.6, size)
    return vectors, targets, random.uniform(0.5, 2, count), prior.astype("f4"), spreads.astype("f4")


def reference(vectors, targets, weights, prior, spreads):
    """Gradient descent on the same posterior, in float64."""
    found = prior.astype(float)
    rate = 1 / (np.linalg.norm(vectors, 2) ** 2 * weights.max() / 4 + spreads.min() ** -2)
    for _ in range(400):
        errors = weights * (1 / (1 + np.exp(-vectors @ found)) - targets)
        found -= rate * (errors @ vectors + (found - prior) / spreads**2)
    return found


def test_the_regression_reaches_the_optimum():
    given = problem()
    expected = reference(*given)
    assert abs(expected - given[3]).max() > 0.5
    assert fit_logistic(*given)[0] == pytest.approx(expected, abs=0.01)


def test_left_out_logits_are_those_of_a_fit_without_that_example():
    vectors, targets, weights, prior, spreads = problem()
    fitted, left_out = fit_logistic(vectors, targets, weights, prior, spreads)
    refits = (reference(vectors, targets, weights * (np.arange(120) != n), prior, spreads) for n in range(15))
    expected = np.array([vector @ refit for vector, refit in zip(vectors, refits, strict=False)])
    assert abs(left_out[:15] - expected).mean() < 0.15 * abs(vectors[:15] @ fitted - expected).mean()


def test_a_weight_with_no_spread_keeps_its_prior():
    vectors, targets, weights, prior, spreads = problem()
    spreads[:3] = 0
    assert np.array_equal(fit_logistic(vectors, targets, weights, prior, spreads)[0][:3], prior[:3])


def test_it_fits_from_a_prior_that_rejects_every_example():
    vectors, _, weights, _, spreads = problem()
    vectors[:, 1], spreads[1] = 1, 10
    targets, prior = (vectors[:, 0] > 0).astype(float), np.float32([0, -20] + [0] * 18)
    fitted, left_out = fit_logistic(vectors, targets, weights, prior, spreads)
    assert np.mean((vectors @ fitted > 0) == targets) > 0.9 and np.isfinite(left_out).all()


def test_the_tail_predicts_a_rate_too_low_to_count():
    """Each trial has two hours of negatives, and asks for a false accept in four hours."""
    random, rates = np.random.default_rng(0), []
    for _ in range(200):
        tail = Tail.of(random.exponential(1.5, 600).astype(np.float32) - 7, hours=2)
        assert tail.rate_at(tail.threshold(0.25)) == pytest.approx(0.25)
        rates.append(300 * np.exp(-(tail.threshold(0.25) + 7) / 1.5))
    assert 0.25 / 1.5 < np.median(rates) < 0.25 * 1.5


def test_the_tail_errs_toward_fewer_false_accepts_for_gaussian_scores():
    random = np.random.default_rng(0)
    thresholds = [Tail.of(random.normal(0, 3, 600).astype(np.float32), 2).threshold(0.25) for _ in range(200)]
    assert 0.01 < 300 * (random.normal(0, 3, 500_000) > np.median(thresholds)).mean() < 0.3


@pytest.mark.parametrize("scores", [[], [1], [1, 1, 1], [-50, 3]])
def test_few_negatives_still_give_a_threshold_that_rises_as_the_rate_falls(scores):
    tail = Tail.of(np.float32(scores), 1)
    assert -1e3 < tail.threshold(1) < tail.threshold(0.01) < 1e3
    assert np.isfinite(tail.rate_at(-1e6))
