import csv
import shutil
import signal
import subprocess
import time

import pytest

from ehtnn_trainer import DataError, Recipe, RecipeError, compare
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.papers.comparison.folds import make_folds
from ehtnn_trainer.papers.comparison.systems import choose_systems
from helpers import command, json_lines, one_error, run_cli, without

COUNTS = {"eye": 70, "you": 40, "way": 20}


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare") / "data"
    synthetic.write_corpus(folder, COUNTS)
    (folder / "way").rename(folder / "=1+1")
    return folder


@pytest.fixture(scope="module")
def compared(data):
    clips = [next((data / label).iterdir()) for label in ("you", "eye")]
    (data.parent / "new.csv").write_text(f"Id,path\n7,{clips[0]}\n8,missing.wav\n9,{clips[1]}\n")
    command = ["compare", data, "-o", data.parent / "out", "--predict", data.parent / "new.csv"]
    command += ["--system", "bhtnn-svm", "--system", "grid-svm:features=mfcc"]
    command += ["--set", "steps=150", "--set", "width=0.5", "--set", "batch_size=16"]
    return (
        data.parent / "out",
        command,
        {row["system"]: row for row in json_lines(run_cli(*command, "--json"))},
    )


def test_every_system_gets_a_row_beside_the_baseline_and_the_flat_network(compared):
    _, _, rows = compared
    assert list(rows) == ["largest-class", "bhtnn-svm", "grid-svm:features=mfcc", "flat"]
    baseline, *systems = rows.values()
    assert (baseline["macro_recall"], baseline["worst_class_recall"]) == (pytest.approx(1 / 3), 0)
    for row in systems:
        assert (
            row["accuracy"] > baseline["accuracy"]
            and row["interval"][0] <= row["accuracy"] <= row["interval"][1]
        )
        assert min(row["size_bytes"], row["latency_seconds"], row["training_seconds"]) > 0
    assert [row["height"] for row in systems] == [2, 1, 1]
    assert rows["flat"]["weighted_accuracy"] == pytest.approx(rows["flat"]["accuracy"])


def test_the_splits_and_each_prediction_are_saved(compared):
    out, _, rows = compared
    split = rows_of(out / "seed0/split.csv")
    sides = [
        {row["speaker"] for row in split if row["split"] == side} for side in ("train", "validation", "test")
    ]
    assert (
        len(split) == sum(COUNTS.values()) and all(sides) and len(set.union(*sides)) == sum(map(len, sides))
    )
    files = list(out.glob("seed0/*/predictions.csv"))
    assert len(files) == len(rows)
    for file in files:
        assert [row["path"] for row in rows_of(file)] == [
            row["path"] for row in split if row["split"] == "test"
        ]
    flat = rows_of(out / "seed0/flat/predictions.csv")
    assert sum(row["label"] == row["predicted"] for row in flat) / len(flat) == rows["flat"]["accuracy"]
    assert {row["label"] for row in flat} == {"eye", "you", "'=1+1"}
    (predicted,) = out.glob("seed0/grid-svm*/predicted-*.csv")
    assert predicted.read_text() == "Id,Predicted\n7,you\n8,\n9,eye\n"


def test_it_resumes_and_refuses_to_mix_results(compared):
    out, command, rows = compared
    shutil.rmtree(out / "seed0/bhtnn-svm")
    result = run_cli(*command)
    assert "1 of 4 trainings" in result.stderr and "95% interval" in result.stdout
    assert f"{rows['bhtnn-svm']['accuracy']:.1%}" in result.stdout.splitlines()[2]
    assert "\nbhtnn-svm: a binary Huffman tree of SVMs.\n" in result.stdout
    assert "grid-svm:features=mfcc" in (out / "report.html").read_text("utf-8")
    refusal = run_cli(*command, "--split", "random").stderr
    assert "other clips or settings" in refusal and "steps=" in refusal


def test_a_random_split_shares_speakers_and_says_so_as_does_a_leaky_test(data):
    def shared(fold):
        return {item.clip.group for item in fold.test} & {item.clip.group for item in fold.split.training}

    first, second = make_folds(data, None, Recipe(), range(2), random_split=False)
    assert not shared(first) and first.test != second.test
    (mixed,) = make_folds(data, None, Recipe(), range(1), random_split=True)
    assert shared(mixed) and "random" in mixed.pool.notes[0]
    (leaky,) = make_folds(data, data, Recipe(), range(1), random_split=False)
    assert [note.split()[0] for note in leaky.pool.notes] == ["Recordings", "Speakers"]


def test_systems_are_named_in_groups_and_with_settings():
    systems = choose_systems(["Thesis", "ehtnn:alpha=1.5:windows=speech", "flat-cnn"])
    assert len(systems) == len({system.folder_name for system in systems}) == 9
    assert systems[-2].recipe(Recipe(epochs=3)) == Recipe(
        from_scratch=True, nodes="thesis", alpha=1.5, windows="speech", epochs=3
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ehtn", "Did you mean 'ehtnn'"),
        ("ehtnn:alfa=1", "Did you mean 'alpha'"),
        ("flat:min_clips=9", "same for every system"),
        ("grid-svm:steps=5", "steps has no effect on grid-svm"),
        ("default:epochs=5", "epochs has no effect"),
        ("grid-svm:tree=binary", "has no tree"),
        ("default:column_mode=cut", "two or more label columns"),
    ],
)
def test_a_bad_system_is_refused_before_any_training(data, tmp_path, name, message):
    with pytest.raises(RecipeError, match=message):
        compare(data, tmp_path / "out", [name])
    assert not (tmp_path / "out").exists()


def test_a_shared_setting_must_reach_some_system(data, tmp_path):
    with pytest.raises(RecipeError, match="resampling has no effect on any"):
        compare(data, tmp_path / "out", ["default"], Recipe(resampling="smote"))


def test_a_folder_of_other_files_is_left_alone_and_a_missing_extra_is_named(data, tmp_path):
    with pytest.raises(DataError, match="holds other files"):
        compare(data, data)
    assert "[compare]" in one_error(
        run_cli("compare", data, "-o", tmp_path / "o", env=without(tmp_path, "librosa"))
    )


def test_ctrl_c_ends_it_and_its_workers(data, tmp_path):
    arguments = command("compare", data, "-o", tmp_path / "out", "--system", "default", "--jobs", 1)
    with subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "out/seed0/default").exists():
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == 130 and "Traceback" not in errors
    assert not (tmp_path / "out/seed0/default/result.json").exists()
