import numpy as np
import pytest

from ehtnn_trainer.calibration.temperatures import calibrate
from ehtnn_trainer.training.balance import expected_mix, logit_adjustments, sampling_weights
from helpers import label_tree


@pytest.mark.parametrize("sharpness", [0.5, 3])
def test_the_temperature_undoes_over_and_under_confidence_on_lopsided_clips(sharpness):
    truth = ["a"] * 4_000 + ["b"] * 1_000
    evidence = np.random.default_rng(0).normal([1 if label == "b" else -1 for label in truth])
    logits = [{"n0": [0, sharpness * 2 * x]} for x in evidence]  # 2x is the true log ratio.
    tree = calibrate(label_tree(["a", "b"]), truth, logits)
    assert tree.decisions["n0"].temperature == pytest.approx(sharpness, rel=0.1)


def test_a_few_right_answers_do_not_make_a_node_certain():
    tree = calibrate(label_tree(["a", "b"]), ["a", "b"], [{"n0": [2, 0]}, {"n0": [0, 2]}])
    assert 0.7 < tree.decisions["n0"].temperature <= 1


def test_adjustments_turn_the_wanted_mix_into_the_sampled_one():
    counts, mix = {"a": 900_000, "b": 90_000, "c": 10_000}, {"a": 1, "b": 1, "c": 4}
    shifts = logit_adjustments(counts, sampling_weights(counts), mix)
    adjusted = {label: mix[label] * np.exp(shift) for label, shift in shifts.items()}
    assert adjusted == pytest.approx(sampling_weights(counts), rel=0.01)


def test_a_label_of_few_clips_counts_as_rarer_than_it_was_shown():
    shifts = logit_adjustments({"a": 900, "b": 9}, {"a": 30, "b": 3}, {"a": 1, "b": 1})
    assert shifts["a"] - shifts["b"] > np.log(30 / 3) + 1


def test_labels_are_expected_equally_unless_one_has_too_few_clips_to_learn():
    assert expected_mix({"a": 900, "b": 10, "c": 2, "d": 1}, {"d": 3}) == {"a": 1, "b": 1, "c": 0.2, "d": 3}
    assert expected_mix({"a": 3, "b": 3}, {}) == {"a": 1, "b": 1}
