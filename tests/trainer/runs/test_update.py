import json
import shutil

import pytest
from click.testing import CliRunner

import ehtnn
from ehtnn.cli.main import main
from ehtnn_trainer import DataError, Recipe, RecipeError, evaluate, train, update
from ehtnn_trainer.data import synthetic

COUNTS = {"eye": 120, "you": 50, "way": 20}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    synthetic.write_corpus(folder / "data", COUNTS)
    return folder, train(
        folder / "data",
        folder / "run",
        Recipe(from_scratch=True, steps=300, batch_size=24, width=0.5, refit=False),
    )


def speakers(result):
    return {outcome.clip.group for outcome in result.held_out.outcomes}


@pytest.mark.usefixtures("tflite_only")
def test_a_new_label_rearranges_the_tree_and_the_old_ones_are_not_forgotten(first, tmp_path):
    folder, before = first
    synthetic.write_corpus(tmp_path / "more", {"ear": 60}, range(50), seed=2)
    after = update(folder / "run", tmp_path / "run", tmp_path / "more", {"update_share": 0.3})
    model = ehtnn.load(after.bundle)
    assert model.manifest.provenance["steps"] == 90 and "The update added: ear." in after.notes
    assert model.manifest.trees["label"].root != ehtnn.load(before.bundle).manifest.trees["label"].root
    assert speakers(after) & {f"voice{number}" for number in range(40)} == speakers(before)
    synthetic.write_corpus(tmp_path / "test", dict.fromkeys([*COUNTS, "ear"], 12), range(300, 330), seed=3)
    assert evaluate(model, tmp_path / "test").scores.worst_class_recall > 0.7


@pytest.mark.usefixtures("tflite_only")
def test_one_step_keeps_what_was_learnt_in_a_searched_tree_and_a_copy_counts_once(first, tmp_path):
    folder, before = first
    options = ["-o", f"{tmp_path}/run", "--set", "update_share=0.001", "--max-children", "2"]
    copy = shutil.copytree(folder / "data", tmp_path / "copy")
    result = CliRunner().invoke(main, ["update", f"{folder}/run", str(copy), "--tree", "search", *options])
    assert result.exit_code == 0, result.output
    old, new = (ehtnn.load(run / "run").manifest.provenance for run in (folder, tmp_path))
    assert new["training_clips"] == old["training_clips"]
    assert new["held_out_float"]["accuracy"] > 0.9 * before.held_out.scores.accuracy
    assert str(folder) not in json.dumps(new)


def test_an_update_that_would_forget_or_cannot_fit_is_refused(first, tmp_path):
    run = shutil.copytree(first[0] / "run", tmp_path / "run")
    with pytest.raises(RecipeError, match="keeps the run's width"):
        update(run, tmp_path / "next", settings={"width": 2})
    with pytest.raises(DataError, match="missing or damaged"):
        update(first[0] / "data", tmp_path / "next")
    record = json.loads((run / "float/run.json").read_text())
    (run / "float/run.json").write_text(json.dumps(record | {"sources": {"data": [f"{tmp_path}/gone"]}}))
    with pytest.raises(DataError, match="has moved"):
        update(run, tmp_path / "next")
    synthetic.write_corpus(tmp_path / "more", {"ear": 5, "wow": 5})
    with pytest.raises(DataError, match="would be forgotten"):
        update(run, tmp_path / "next", tmp_path / "more")
    assert not (tmp_path / "next").exists()
