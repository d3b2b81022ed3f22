"""What the pipeline does for every family of model. A stand-in family copies a stored bundle."""

import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ehtnn
from ehtnn.cli.main import main
from ehtnn_trainer import DataError, Recipe, RecipeError, train, update
from ehtnn_trainer.families import choice
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.families.small_cnn import SmallCnn
from ehtnn_trainer.runs import preparing
from ehtnn_trainer.runs.advice import RecallChange
from ehtnn_trainer.runs.run_folder import CHECKPOINT_FOLDER
from helpers import PROJECT, RATE, scene

pytestmark = pytest.mark.usefixtures("few_negatives")


@pytest.fixture
def jobs(monkeypatch):
    """Those that the stand-in family was given. Its model knows the tones low and high."""
    given = []

    class Stored(Family):
        name, description, reads = "stored", "a stand-in", frozenset({"from_scratch"})
        with_negatives, _with_default_negatives = SmallCnn.with_negatives, SmallCnn._with_default_negatives

        def train(self, job, run):
            given.append(job)
            shutil.unpack_archive(PROJECT / "tests/stored/format-1/bundle.zip", run / "model")
            manifest = json.loads((run / "model/manifest.json").read_bytes())
            (run / "model/manifest.json").write_text(json.dumps(manifest | {"provenance": job.provenance}))

    monkeypatch.setattr(choice, "BY_DATA", (Stored, SmallCnn))
    monkeypatch.setitem(choice.FAMILIES, "stored", Stored)
    return given


def write(folder, speakers=("ann", "bob"), each=4, **tones):
    for label, tone in (tones or {"low": "low", "high": "high"}).items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number, (speaker, n) in enumerate((speaker, n) for speaker in speakers for n in range(each)):
            samples = scene(0.5, {0.05 + number / 1e3: tone}, length=0.3 + len(label) / 1e3)
            soundfile.write(folder / label / f"{speaker}_nohash_{n}.wav", samples, RATE)
    return folder


def voices(clips):
    return {item.clip.group for item in clips} - {None}


def cli(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result


SCRATCH = Recipe(from_scratch=True)


def test_a_household_is_scored_on_one_member_and_then_learnt_whole(jobs, tmp_path):
    result = train(write(tmp_path / "data"), tmp_path / "run", SCRATCH)
    first, second = (job.dataset.split for job in jobs)
    assert len(voices(first.training)) == 1 and voices(first.training).isdisjoint(voices(first.held_out))
    assert voices(result.held_out.outcomes) == voices(first.held_out)
    assert (len(second.training), second.held_out) == (16, [])
    assert jobs[0].roots == jobs[1].roots and len(jobs[1].scored.confidences) == 8
    assert ehtnn.load(result.bundle).manifest.provenance["training_clips"] == {"label": {"high": 8, "low": 8}}


@pytest.mark.parametrize(
    ("speakers", "clips", "listed", "is_small"),
    [
        (5, 5_000, 0, True),
        (0, 60, 0, True),
        (50, 60, 0, True),
        (50, 400, 0, False),
        (0, 400, 0, False),
        (5, 60, 1, False),
    ],
)
def test_which_data_is_small_enough_to_refit(tmp_path, speakers, clips, listed, is_small):
    pool = preparing.load_pool(preparing.Sources.of(write(tmp_path, each=1)).read(SCRATCH), SCRATCH)
    model = pool.recordings[0]
    facts = [
        {"label": "ab"[n % 2], "group": speakers and str(n % speakers), "split": "validation" * (n < listed)}
        for n in range(clips)
    ]
    recordings = [
        replace(model, clip=model.clip._replace(**{k: v or None for k, v in x.items()})) for x in facts
    ]
    assert preparing.is_small(replace(pool, recordings=recordings)) == is_small


def test_an_update_of_a_small_run_is_the_job_that_a_fresh_run_would_get(jobs, tmp_path):
    old, new = write(tmp_path / "old"), write(tmp_path / "new", mid="mid")
    train(old, tmp_path / "a")
    update(tmp_path / "a", tmp_path / "b", new)
    train([old, new], tmp_path / "fresh")
    updated, fresh = jobs[3], jobs[5]
    assert updated.earlier is None and updated.roots == fresh.roots
    assert [x.digest for x in updated.dataset.split.training] == [
        x.digest for x in fresh.dataset.split.training
    ]


def test_an_update_shows_each_label_before_and_after(jobs, tmp_path):
    train(write(tmp_path / "old"), tmp_path / "a", SCRATCH)
    record = json.loads((file := tmp_path / "a/float/run.json").read_bytes())
    # What the scored model predicted counts, and not what the refitted one would.
    record["predicted"] = dict.fromkeys(record["predicted"], "high")
    file.write_text(json.dumps(record))
    output = cli("update", tmp_path / "a", write(tmp_path / "new", mid="mid"), "-o", tmp_path / "b").stdout
    rows = [line.split() for line in output.partition("recall before")[2].splitlines()[1:4]]
    assert rows == [
        ["high", "4", "100.0%", "100.0%"],
        ["low", "4", "0.0%", "100.0%"],
        ["mid", "4", "new", "0.0%"],
    ]


def test_a_fall_in_recall_is_noted_if_it_is_more_than_one_clip():
    changes = [(2, 1.0, 0.5), (4, 1.0, 0.5), (100, 0.9, 0.86), (100, 0.9, 0.8), (9, None, 0.0)]
    assert [RecallChange(*change).has_fallen for change in changes] == [False, True, False, True, False]


def test_a_small_runs_data_can_move_but_no_label_can_go_missing(jobs, tmp_path):
    data, extra = write(tmp_path / "data", low="low"), write(tmp_path / "extra", each=1, high="high")
    train([data, extra], tmp_path / "a", Recipe(refit=False))
    assert jobs[0].dataset.added > 100
    moved = data.rename(tmp_path / "moved"), extra.rename(tmp_path / "moved too")
    assert update(tmp_path / "a", tmp_path / "b", moved).held_out.scores.clips == 5
    with pytest.raises(DataError, match="high are missing"):
        update(tmp_path / "a", tmp_path / "c", moved[0])
    with pytest.raises(DataError, match="Most of the run's clips"):
        update(tmp_path / "a", tmp_path / "c", moved[1])


@pytest.mark.parametrize("place", ["run", "runs/first", "low/run"])
def test_a_run_inside_its_data_resumes_and_is_no_label(jobs, tmp_path, caplog, place):
    run = write(tmp_path) / place
    for killed in (run, tmp_path / "another run"):
        (killed / CHECKPOINT_FOLDER).mkdir(parents=True)
        (killed / CHECKPOINT_FOLDER / "0123456789abcdef").touch()
    train(tmp_path, run, SCRATCH)
    update(run, tmp_path / "next")
    assert [list(job.dataset.counts["label"]) for job in jobs] == [["high", "low"]] * 4
    assert "is empty" not in caplog.text + cli("check", tmp_path).output


@pytest.mark.parametrize("mode", ["events", "utterances"])
def test_train_ends_with_the_result_two_notes_at_most_and_a_command(jobs, tmp_path, mode):
    (write(tmp_path / "data") / "low/empty.wav").touch()
    result = cli(
        "train", tmp_path / "data", "-o", tmp_path / "my run", "--from-scratch", f"--set=mode={mode}"
    )
    *_, closing = result.stdout.split("\n\n")
    *notes, wrote, command = closing.splitlines()
    assert 1 <= len(notes) <= 2 and "to any word or noise" in notes[0] and "held-out clips too" in wrote
    assert command == f"Try next: ehtnn listen --model '{tmp_path}/my run/model'"
    assert "Unusable clips were skipped: 1" in result.stderr
    assert "Decoding: 17 files." in result.stderr and "\r" not in result.stderr


def test_a_run_with_no_networks_exports_in_one_format_and_is_overwritten_only_if_asked(jobs, tmp_path):
    train(write(tmp_path / "data"), tmp_path / "run", SCRATCH)
    cli("export", tmp_path / "run", "-o", tmp_path / "m.zip", "--format", "onnx", "--label-mix", "low=3")
    assert {name.rpartition(".")[2] for name in zipfile.ZipFile(tmp_path / "m.zip").namelist()} == {
        "json",
        "onnx",
    }
    model = ehtnn.load(tmp_path / "m.zip")
    assert model.manifest.trees["label"].label_mix["low"] == 3
    assert model.classify(scene(0.5, {0.1: "high"}, length=0.3), sample_rate=RATE).label == "high"
    with pytest.raises(ehtnn.EhtnnError, match="already exists"):
        train(tmp_path / "data", tmp_path / "run", SCRATCH)
    train(tmp_path / "data", tmp_path / "run", SCRATCH, overwrite=True)


def test_a_setting_that_the_first_family_lacks_chooses_the_next(jobs):
    assert [family.name for family in choice.candidates(SCRATCH)] == ["stored", "cnn"]
    assert choice.candidates(Recipe(steps=5)) == choice.candidates(Recipe(), own_network=True) == [SmallCnn]


@pytest.mark.parametrize(
    "settings",
    [
        {"epochs": 3},
        {"features": "mfcc"},
        {"resampling": "smote"},
        {"grid_search": False},
        {"encoder_layers": 2},
        {"steps": 5, "nodes": "thesis"},
        {"teacher": "whisper-tiny", "nodes": "thesis"},
        {"width": 2, "encoder": "whisper-tiny"},
        {"alpha": 2, "tree": "binary"},
        {"head": 2},
    ],
    ids=str,
)
def test_a_setting_that_would_be_ignored_is_not(tmp_path, settings, caplog):
    name = next(iter(settings))
    with pytest.raises((RecipeError, DataError)) as refusal:
        train(tmp_path / "no data", tmp_path / "run", Recipe(**settings))
    # A recipe file often sets these two for its own tree, which --tree may then override.
    assert f"{name} has no effect" in (caplog.text if name in ("alpha", "head") else str(refusal.value))


def test_a_recipe_takes_numpy_values_and_paths_and_stores_plain_ones(tmp_path):
    mix, labels = {np.str_("a"): np.float32(2)}, np.array(["a", "b"])
    recipe = Recipe(
        alpha=np.float64(1.5),
        seed=np.int64(3),
        refit=np.True_,
        label_mix=mix,
        labels=labels,
        confusion=tmp_path,
    )
    assert Recipe(**json.loads(json.dumps(recipe.changes()))) == recipe


@pytest.mark.parametrize(
    "name", ["nodes", "alpha", "seed", "tree", "label_mix", "from_scratch", "column_mode"]
)
def test_none_is_refused_where_it_means_nothing(name):
    with pytest.raises(RecipeError):
        Recipe(**{name: None})


def test_choosing_a_family_imports_no_framework():
    code = "import sys, ehtnn_trainer.cli.commands; assert not {'keras', 'tensorflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
