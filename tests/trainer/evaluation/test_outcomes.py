from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

from ehtnn.corpora import Clip
from ehtnn.inference.router import Prediction, route
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.evaluation.outcomes import NodeScore, Outcome, speaker_interval, weighted_accuracy
from helpers import label_tree


def test_the_thesis_figures_for_its_nodes():
    accuracies = [6718, 7180, 6562, 5282, 6250, 6750, 5797, 6842, 6078, 5926, 7143, 6923, 6250, 6670, 6670]
    loads = [25000, 13026, 7275, 3163, 4112, 2306, 1351, 786, 955, 510, 229, 281, 125, 156, 76]
    nodes = {
        n: NodeScore(f, a / 1e4, None, []) for n, (a, f) in enumerate(zip(accuracies, loads, strict=True))
    }
    assert weighted_accuracy(nodes) == pytest.approx(0.666, abs=5e-4)
    assert NodeScore.of([[8022, 3952], [4299, 8727]]).micro_f1 == pytest.approx(0.67, abs=5e-3)
    assert NodeScore.of([[4130, 1621], [2051, 5224]]).micro_f1 == pytest.approx(0.72, abs=5e-3)


@pytest.mark.parametrize("matrix", [[[80, 39], [42, 87]], [[5, 0], [3, 0]], [[0, 4], [2, 0]]])
def test_mcc_is_scikit_learns(matrix):
    counts = np.ravel(matrix)
    expected = matthews_corrcoef(np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts))
    assert NodeScore.of(matrix).mcc == pytest.approx(expected)


def test_a_node_is_scored_on_its_own_clips_whatever_its_parent_did():
    trees = {"label": label_tree(["a", ["b", "c", "d"]])}
    cases = [
        ("a", [1, 0], [1, 0, 0]),
        ("b", [1, 0], [1, 0, 0]),
        ("c", [0, 1], [0, 1, 0]),
        ("d", [0, 1], [0, 1, 0]),
    ]
    outcomes = []
    for label, root, inner in cases:
        logits = {"n0": root, "n1": inner}
        outcomes.append(Outcome.of(Clip(Path(label), label), route(trees, logits.get), trees, logits))
    result = Evaluation.of(outcomes, [trees["label"].root])
    assert result.nodes["n0"].confusion == [[1, 0], [1, 2]]
    assert result.nodes["n1"].confusion == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]
    assert result.nodes["n1"].mcc is None
    assert (result.scores.accuracy, result.weighted_accuracy) == pytest.approx((2 / 4, 5 / 7))
    assert result.scores.classes["d"].taken_for == {"c": 1}


def test_the_interval_is_as_wide_as_the_speakers_are_few():
    def width(speaker_of):
        prediction = [Prediction("a" if n < 200 else "b", 1, (), {}) for n in range(400)]
        interval = speaker_interval(
            [Outcome(Clip(Path(f"{n}"), "a", speaker_of(n)), prediction[n], {}) for n in range(400)]
        )
        return interval and interval[1] - interval[0]

    assert width(lambda n: None) == pytest.approx(2 * 1.96 * 0.5 / 400**0.5, rel=0.1)
    assert width(lambda n: f"s{n // 10}") == pytest.approx(2 * 1.96 * 0.5 / 40**0.5, rel=0.1)
    assert width(lambda n: f"s{n // 100}") is None
