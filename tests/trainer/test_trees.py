from dataclasses import astuple
from math import log2

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ehtnn.tree import Node
from ehtnn_trainer.huffman import build_tree, head_and_tail_tree
from ehtnn_trainer.tree_measures import measure_tree

THESIS = {
    "us": 11974, "england": 5751, "indian": 1806, "australia": 1677, "canada": 1486, "scotland": 565,
    "african": 445, "newzealand": 422, "ireland": 364, "philippines": 125, "wales": 104, "bermuda": 80,
    "malaysia": 75, "singapore": 50, "hongkong": 42, "southatlantic": 34,
}  # fmt: skip


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (build_tree(THESIS, "binary"), (15, 10, 2.374, 0.993, 0.993, 0.495)),
        (build_tree(THESIS, alpha=0.25), (9, 7, 2.022, 1.166, 0.993, 0.540)),
        (build_tree(THESIS), (6, 4, 1.463, 1.612, 0.959, 0.651)),
        (build_tree(THESIS, alpha=1.5), (4, 4, 1.760, 1.340, 0.960, 0.573)),
        (build_tree(THESIS, alpha=2), (3, 3, 1.311, 1.798, 0.944, 0.678)),
        (build_tree(THESIS, alpha=10), (2, 2, 1.092, 2.159, 0.811, 0.708)),
        (head_and_tail_tree(THESIS, 5), (6, 5, 2.195, 1.074, 0.988, 0.510)),
        (build_tree(THESIS, "flat"), (1, 1, 1.000, 2.358, 0.590, 0.703)),
    ],
)
def test_measures_on_the_thesis_counts(tree, expected):
    assert astuple(measure_tree(tree, THESIS)) == pytest.approx(expected, abs=5e-4)


def test_the_binary_tree_is_the_thesis_tree():
    rarest = (("singapore", "malaysia"), (("southatlantic", "hongkong"), "bermuda"))
    rare = (("african", (("wales", "philippines"), rarest)), ("scotland", ("ireland", "newzealand")))
    expected = ("us", ("england", (("canada", "australia"), ("indian", rare))))
    assert build_tree(THESIS, "binary") == Node.from_nested(expected)


def test_on_equal_counts_a_class_precedes_a_merged_group():
    assert build_tree({"a": 1, "b": 1, "c": 2}, "binary") == Node.from_nested(["c", ["a", "b"]])


def test_balanced_labels_give_one_node():
    assert build_tree({"a": 100, "b": 110, "c": 95, "d": 120}).height == 1


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a", "b", "_unknown_", "_silence_"], ["_silence_", ["_unknown_", ["a", "b"]]]),
        (["a", "_unknown_", "_silence_"], ["_silence_", ["_unknown_", "a"]]),
        (["a", "_unknown_"], ["_unknown_", "a"]),
    ],
)
def test_background_leaves_first(labels, expected):
    assert build_tree(dict.fromkeys(labels, 5)) == Node.from_nested(expected)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.integers(1, 10_000), min_size=2, max_size=60), st.floats(0, 20))
def test_any_counts_give_a_whole_tree_and_huffmans_bound_holds(numbers, alpha):
    counts = {f"label{index}": number for index, number in enumerate(numbers)}
    tree = build_tree(counts, alpha=alpha)
    assert sorted(tree.leaves) == sorted(counts)
    assert all(len(node.children) >= 2 for node in tree.walk())
    entropy = -sum(n / sum(numbers) * log2(n / sum(numbers)) for n in numbers)
    assert entropy - 1e-9 <= measure_tree(build_tree(counts, "binary"), counts).expected_depth < entropy + 1
