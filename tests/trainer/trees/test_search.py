import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from ehtnn.cli.main import main
from ehtnn.tree import Node, leaves_of
from ehtnn_trainer import Recipe, RecipeError
from ehtnn_trainer.trees import search
from ehtnn_trainer.trees.huffman import build_tree
from ehtnn_trainer.trees.measures import measure_tree

COUNTS = {"a": 50, "b": 31, "c": 12, "d": 11, "e": 4, "f": 1}
MIXED_UP = {"a": {"f": 6, "b": 1}, "c": {"d": 3}, "e": {"b": 2}}


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [items[:1], *rest]
        yield from ([*rest[:i], items[:1] + rest[i], *rest[i + 1 :]] for i in range(len(rest)))


def every_tree(labels):
    if len(labels) == 1:
        return labels
    return [
        tree for parts in partitions(labels) if len(parts) > 1 for tree in product(*map(every_tree, parts))
    ]


EVERY_TREE = [Node.from_nested(tree) for tree in every_tree(list(COUNTS))]


def width(root):
    return max(len(node.children) for node in root.walk())


def load(item):
    return sum(COUNTS[label] for label in leaves_of(item)) / sum(COUNTS.values())


def latency(root):
    return sum(load(node) * (1 + 0.006 * len(node.children)) for node in root.walk())


def confusion(root):
    def parting(a, b):
        return [node for node in root.walk() if {a, b} <= set(node.labels)][-1]

    cost = sum(n * load(parting(a, b)) for a, others in MIXED_UP.items() for b, n in others.items())
    return cost / 12 + 1e-3 * latency(root)


MEASURES = {
    "latency": latency,
    "confusion": confusion,
    "entropy": lambda root: measure_tree(root, COUNTS).normalised_entropy,
    "gini": lambda root: measure_tree(root, COUNTS).weighted_gini,
}


def confusion_file(folder, mixed_up):
    classes = {label: {"clips": 20, "taken_for": others} for label, others in mixed_up.items()}
    (folder / "scores.json").write_text(json.dumps({"classes": classes}))
    return str(folder / "scores.json")


def find(counts, objective, confusion=None, **limits):
    source = confusion if objective == "confusion" else None
    return search.search_tree(counts, Recipe(tree="search", objective=objective, confusion=source, **limits))


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize(("height", "children"), [(2, 6), (2, 3), (3, 2), (5, 4)])
def test_the_search_finds_the_best_of_all_trees(tmp_path, objective, height, children):
    assert len(EVERY_TREE) == 2_752  # Schröder's fourth problem, for six labels.
    found = find(
        COUNTS, objective, confusion_file(tmp_path, MIXED_UP), max_height=height, max_children=children
    )
    allowed = [tree for tree in EVERY_TREE if tree.height <= height and width(tree) <= children]
    assert found.exact and found.root.height <= height and width(found.root) <= children
    assert found.value == pytest.approx(MEASURES[objective](found.root))
    assert found.value == pytest.approx(min(map(MEASURES[objective], allowed)))


def long_tail(size, seed=0):
    random = np.random.default_rng(seed)
    counts = {f"w{rank}": int(9_000 * random.uniform(0.6, 1.4) / (rank + 1)) + 1 for rank in range(size)}
    return counts, {
        label: {f"w{(rank + random.integers(1, size)) % size}": 2} for rank, label in enumerate(counts)
    }


@pytest.mark.parametrize("objective", MEASURES)
def test_the_bounded_search_comes_close_to_the_exact_one(tmp_path, monkeypatch, objective):
    counts, mixed_up = long_tail(9)
    arguments = counts, objective, confusion_file(tmp_path, mixed_up)
    exact = find(*arguments, max_height=4, max_children=3)
    monkeypatch.setattr(search, "EXACT_LABELS", 0)
    bounded = find(*arguments, max_height=4, max_children=3)
    assert not bounded.exact
    assert exact.value - 1e-9 <= bounded.value <= 1.05 * exact.value


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize(("height", "children"), [(4, 18), (8, 3)])
def test_hundreds_of_labels_stay_within_the_limits(tmp_path, objective, height, children):
    counts, mixed_up = long_tail(300)
    counts |= {"_silence_": 5, "_unknown_": 5}
    root = find(
        counts, objective, confusion_file(tmp_path, mixed_up), max_height=height, max_children=children
    ).root
    assert sorted(root.leaves) == sorted(counts) and root.children[0] == "_silence_"
    assert root.height <= height and width(root) <= children


def test_the_fastest_binary_tree_is_as_shallow_as_huffmans():
    counts, _ = long_tail(60)
    found, huffman = find(counts, "latency", max_children=2).root, build_tree(counts, "binary")
    assert measure_tree(found, counts).expected_depth == pytest.approx(
        measure_tree(huffman, counts).expected_depth
    )


def test_impossible_limits_and_a_missing_matrix_are_refused(tmp_path):
    with pytest.raises(RecipeError, match="Raise max_height"):
        find(COUNTS, "gini", max_height=2, max_children=2)
    with pytest.raises(RecipeError, match="go together"):
        find(COUNTS, "confusion")
    with pytest.raises(RecipeError, match="none of the data's labels"):
        find(COUNTS, "confusion", confusion_file(tmp_path, {"x": {}}))
    (tmp_path / "scores.json").write_text("[]")
    with pytest.raises(RecipeError, match="no confusion matrix"):
        find(COUNTS, "confusion", str(tmp_path / "scores.json"))


def test_the_command_puts_labels_that_are_mixed_up_together(tmp_path):
    Path(tmp_path, "counts.csv").write_text(
        "label,count\n" + "".join(f"{k},{n}\n" for k, n in COUNTS.items())
    )
    options = ["--counts", f"{tmp_path}/counts.csv", "--confusion", confusion_file(tmp_path, MIXED_UP)]
    result = CliRunner().invoke(main, ["tree", *options, "--tree", "binary", "--json"])
    binary, searched = map(json.loads, result.stdout.splitlines())
    assert (searched["objective"], searched["exact"]) == ("confusion", True)
    assert '["f", "a"]' in json.dumps(searched["tree"]) and '["f", "a"]' not in json.dumps(binary["tree"])
