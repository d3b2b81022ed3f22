import numpy as np
import pytest

import ehtnn
from ehtnn.bench import paths
from ehtnn.bench.timing import slope
from ehtnn.inference.stages import Runners
from helpers import TEN_COMMANDS, json_lines, one_error, run_cli, tone, tone_model, without


def test_it_reports_every_part_of_the_shipped_model():
    model = ehtnn.load()
    options = ["--engine", model.engine, "--seconds", 0.01, "--input", TEN_COMMANDS]
    (result,) = json_lines(run_cli("bench", *options, "--json"))
    times = result["paths"]
    assert (result["model"], result["precision"]) == ("commands", "int8/int8-weights/float32")
    assert list(times["stages"]) == list(model.manifest.stages) and list(times["depths"]) == ["1", "2"]
    for spread in (times["features"], times["every_node"], result["clip"], *times["depths"].values()):
        assert 0 < spread["median"] <= spread["p95"] <= spread["p99"]
    assert list(result["streaming"]) == ["quiet room", "the recording"]
    assert list(result["levels"]["the recording"]) == ["gate", "features", "trunk", "row labels"]
    assert 1_000_000 < result["bytes"] < 5_000_000 and result["load_seconds"] > 0


def test_expected_latency_weighs_each_path_by_its_labels(monkeypatch):
    """The clock is replaced: a call takes 10 for each stage that it runs."""
    model, calls = tone_model()

    def counted(timed, _seconds):
        def cost(call):
            before = calls.total()
            call()
            return np.full(20, 10.0 * (calls.total() - before))

        return {key: cost(call) for key, call in timed.items()}

    monkeypatch.setattr(paths, "time_in_turns", counted)
    runners, frequencies = (
        Runners(model.runners.borrow().__getitem__),
        {"label": {"low": 6, "mid": 1, "high": 1}},
    )
    (times,) = paths.time_paths([paths.Subject(model.manifest, runners, tone("low", 1), frequencies)], 1)
    assert {depth: spread.median for depth, spread in times.depths.items()} == {1: 10, 2: 20}
    assert (times.expected, times.every_node.median, times.slope.value) == (12.5, 20, 10)


def test_the_slopes_interval_holds_the_truth_about_19_times_in_20():
    random = np.random.default_rng(0)
    found = [slope([1, 2, 3], [random.normal(50 + 7 * d, 9, 200) for d in (1, 2, 3)]) for _ in range(200)]
    assert np.mean([x.low <= 7 <= x.high for x in found]) == pytest.approx(0.95, abs=0.04)
    assert slope([1, 1], [np.ones(9)] * 2) is None


def test_a_plot_without_matplotlib_names_the_extra(tmp_path):
    assert "[plot]" in one_error(
        run_cli("bench", "--plot", tmp_path / "a.svg", env=without(tmp_path, "matplotlib"))
    )
