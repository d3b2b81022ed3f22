import json
from dataclasses import astuple
from math import log2
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from ehtnn.cli.main import main
from ehtnn.tree import Node
from ehtnn_trainer import DataError
from ehtnn_trainer.data.counts import read_counts
from ehtnn_trainer.trees.huffman import build_tree
from ehtnn_trainer.trees.measures import measure_tree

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
        (build_tree(THESIS, "head-and-tail", head=5), (6, 5, 2.195, 1.074, 0.988, 0.510)),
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


@pytest.fixture
def tree_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "thesis.csv").write_text("label,count\n" + "".join(f"{k},{n}\n" for k, n in THESIS.items()))
    (tmp_path / "abc.csv").write_text("label,count\na,6\n<b>,3\nc,1\n")
    return lambda arguments: CliRunner().invoke(main, ["tree", *arguments.split()])


def test_the_command_tabulates_over_alpha(tree_command):
    result = tree_command("--counts thesis.csv --alpha 0.25 0.5 --alpha 10 --tree binary --json")
    heights = {row["name"]: row["height"] for row in map(json.loads, result.stdout.splitlines())}
    assert heights == {"alpha 0.25": 7, "alpha 0.5": 4, "alpha 10": 2, "binary": 10}
    last_row = tree_command("--counts thesis.csv").stdout.splitlines()[-1]
    assert " ".join(last_row.split()) == "alpha 0.5 6 4 1.463 1.612 0.959 0.651"


def test_the_command_counts_a_folder_without_decoding_it(tree_command, tmp_path):
    for name in ("on/1.wav", "on/2.wav", "off/1.wav"):
        (tmp_path / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clips" / name).touch()
    assert "[n0] (3)\n├─ off (1)\n└─ on (2)" in tree_command("clips").stdout


def test_labels_stay_text_in_the_svg_and_it_replaces_no_file(tree_command):
    assert tree_command("--counts abc.csv --svg t.svg").exit_code == 0
    texts = [text.text for text in ElementTree.parse("t.svg").iterfind("{*}text")]
    assert sorted(texts) == ["<b> (3)", "a (6)", "alpha 0.5", "c (1)"]
    assert "already exists" in tree_command("--counts abc.csv --svg t.svg").stderr


def test_a_users_own_tree_is_measured_and_its_json_can_be_read_back(tree_command, tmp_path):
    (tmp_path / "own.json").write_text('["c", ["a", "<b>"]]')
    line = tree_command("--counts abc.csv --tree own.json --json").stdout
    assert json.loads(line)["expected_depth"] == pytest.approx(1.9)
    (tmp_path / "own.json").write_text(line)
    assert tree_command("--counts abc.csv --tree own.json --json").stdout == line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('["a", ["a", "x"]]', "not in the data: x; not in the tree: <b>, c; repeated: a"),
        ('["a", ["c"], "<b>"]', "two or more"),
        ('["a", 7]', "holds 7"),
        ("(a, b)", "not one JSON tree"),
        ('["a", ' * 200 + '"c"' + "]" * 200, "nodes deep"),
    ],
    ids=range(5),
)
def test_a_wrong_tree_is_refused_with_the_cause(tree_command, tmp_path, text, message):
    (tmp_path / "own.json").write_text(text)
    assert message in tree_command("--counts abc.csv --tree own.json").stderr


@pytest.mark.parametrize("count", ["11974", "11,974", "11.974", "11 974", "11974.0", "11.974,00"])
def test_counts_as_spreadsheets_write_them(tmp_path, count):
    (tmp_path / "c.csv").write_text(f"Label;Count\nus;{count}\n")
    assert read_counts(tmp_path / "c.csv") == {"us": 11_974}


@pytest.mark.parametrize("row", ["b,1.5", "b,0.250", "b,0", "b,-2", ",4", "A,1", "Total,5"])
def test_an_unclear_count_is_refused_by_line(tmp_path, row):
    (tmp_path / "c.csv").write_text(f"label,count\na,5\n{row}\n")
    with pytest.raises(DataError, match="line 3"):
        read_counts(tmp_path / "c.csv")
