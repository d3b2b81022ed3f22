import json
from xml.etree import ElementTree

from click.testing import CliRunner

from ehtnn.cli.main import main
from ehtnn_trainer.data.counts import read_counts
from ehtnn_trainer.papers.sweep.cli import THESIS_COUNTS


def test_a_sweep_times_and_draws_both_kinds_of_node(tmp_path):
    (tmp_path / "counts.csv").write_text("label,count\na,80\nb,10\nc,10\n")
    options = ["--counts", f"{tmp_path}/counts.csv", "--alpha", "100", "--seconds", "0.01", "--json"]
    result = CliRunner().invoke(main, ["sweep", *options, "--plot", f"{tmp_path}/a.svg"])
    assert result.exit_code == 0, result.output
    points = [json.loads(line) for line in result.stdout.splitlines()]
    shapes = [("flat", 1, 1), ("alpha 100", 1, 1), ("binary", 2, 1.2)]
    assert [(p["nodes"], p["tree"], p["height"], p["expected_depth"]) for p in points] == [
        (kind, *shape) for kind in ("shared", "thesis") for shape in shapes
    ]
    assert points[2]["bytes"] < 1.2 * points[0]["bytes"] and points[5]["bytes"] > 1.9 * points[3]["bytes"]
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert "already exists" in CliRunner().invoke(main, ["sweep", "--plot", f"{tmp_path}/a.svg"]).output


def test_the_default_counts_are_the_thesiss_25000_clips():
    counts = read_counts(THESIS_COUNTS)
    assert (len(counts), sum(counts.values())) == (16, 25_000)


def test_bench_prints_a_table_for_each_engine_and_plots_them(tmp_path):
    result = CliRunner().invoke(main, ["bench", "--seconds", "0.01", "--plot", f"{tmp_path}/a.png"])
    assert result.exit_code == 0, result.output
    assert "commands on litert, int8" in result.stdout and "commands on onnx, int8" in result.stdout
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
