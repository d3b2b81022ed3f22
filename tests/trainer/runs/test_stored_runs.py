import shutil

import pytest
from click.testing import CliRunner

import ehtnn
from ehtnn.cli.main import main
from ehtnn_trainer import evaluate, update
from helpers import PROJECT, STORED_FORMATS, write_stored_runs_data


@pytest.mark.parametrize("version", STORED_FORMATS)
def test_a_run_of_every_format_exports_and_updates(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(PROJECT / f"tests/stored/format-{version}/run.zip", "run")
    result = CliRunner().invoke(main, ["export", "run", "-o", "again"])
    assert result.exit_code == 0, result.output
    stored, again = ehtnn.load("run").manifest, ehtnn.load("again").manifest
    assert (again.trees, again.mode, again.frontends) == (stored.trees, stored.mode, stored.frontends)
    data = write_stored_runs_data(tmp_path / "data")
    updated = update("run", "next", settings={"update_share": 0.001, "seed": 5, "refit": False})
    assert {item.clip.group for item in updated.held_out.outcomes} == {"voice2"}
    for bundle in ("again", "next"):
        assert evaluate(ehtnn.load(bundle), data).scores.accuracy == 1
