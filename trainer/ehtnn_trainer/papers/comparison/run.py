"""`compare`: plan the jobs, run those that are not done, and gather the results."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from ehtnn.audio.files import FilePath
from ehtnn.corpora import Data
from ehtnn.corpora.table import read_unlabelled
from ehtnn.errors import DataError, missing_extra
from ehtnn.writing import write_text
from ehtnn_trainer.cores import usable_cores
from ehtnn_trainer.data.decoding import SAMPLE_RATE, decode, report_skipped
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.evaluation.report.destination import REPORT_FILE, check_report_destination
from ehtnn_trainer.papers.comparison.folds import Fold, make_folds
from ehtnn_trainer.papers.comparison.job import Job, Unlabelled
from ehtnn_trainer.papers.comparison.results import CLIP_HEADER, Trial, clip_cells, write_csv
from ehtnn_trainer.papers.comparison.summary import LEGEND, Row
from ehtnn_trainer.papers.comparison.systems import choose_systems, described, refuse_unread_settings
from ehtnn_trainer.papers.comparison.workers import run_jobs
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs.run_folder import locked
from ehtnn_trainer.training.job import fingerprint
from ehtnn_trainer.trees.arrange import trees_for

_MARKER, _LOCK = "comparison.json", ".lock"
_MOST_JOBS = 4  # Each can take 2 GB.

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[Row]
    trials: Mapping[str, Sequence[Trial]]
    """By system, one for each seed."""
    notes: Sequence[str]
    report: Path
    predictions: Sequence[Path]
    """The `Id,Predicted` files, if a table was given to predict."""


def compare(
    data: Data,
    output: FilePath,
    systems: Sequence[str] = (),
    recipe: Recipe | None = None,
    *,
    test: Data | None = None,
    seeds: int = 1,
    random_split: bool = False,
    predict: FilePath | None = None,
    jobs: int | None = None,
    with_audio: bool = False,
) -> Comparison:
    """Train `systems` on the same splits, and score them alike. A repeated call does only what is missing.

    `test` is the test data; without it, the corpus's own test split or a fifth of its speakers is used.
    `random_split` ignores speakers. `predict` is a table of unlabelled clips for each system to label.
    `jobs` systems train at once, each in a new process, so a script must call this under
    `if __name__ == "__main__":`.

    Raises `RecipeError` for an unknown system or a wrong setting, and `DataError` for unusable data or an
    `output` that holds anything else.
    """
    if not all(map(find_spec, ("keras", "librosa", "imblearn"))):
        raise missing_extra("compare", "Comparing systems")
    if seeds < 1:
        raise RecipeError(f"seeds is {seeds}. Give 1 or more.")
    recipe, output, chosen = recipe or Recipe(), Path(output), choose_systems(systems)
    recipes = [system.recipe(recipe) for system in chosen]
    refuse_unread_settings(chosen, recipe)
    if output.exists() and not (output / _MARKER).exists() and {*output.iterdir()} - {output / _LOCK}:
        raise DataError(f"{output} holds other files, and no comparison. Choose another folder.")
    check_report_destination(output / REPORT_FILE, overwrite=True)
    folds = make_folds(data, test, recipe, range(recipe.seed, recipe.seed + seeds), random_split=random_split)
    for own in recipes:  # A setting that does not suit the data is refused now, not hours later.
        trees_for(folds[0].dataset(own).counts, own)
    unlabelled = _unlabelled(Path(predict)) if predict else None
    plan = [
        Job(
            system,
            fold,
            replace(own, seed=fold.seed),
            Sources.of(data),
            output / f"seed{fold.seed}" / system.folder_name,
            output / ".checkpoints",
            unlabelled,
        )
        for fold in folds
        for system, own in zip(chosen, recipes, strict=True)
    ]
    with _claimed(output, folds, recipe, random_split):
        waiting = [job for job in plan if not job.is_done]
        log.info("%d of %d trainings are still to do.", len(waiting), len(plan))
        run_jobs(waiting, jobs or min(usable_cores(), _MOST_JOBS))
        trials: dict[str, list[Trial]] = {system.name: [] for system in chosen}
        for job in plan:
            trial = Trial.load(job.folder, [item.clip for item in job.fold.test])
            # Bundles are timed again, now that nothing else of ours is running.
            latency = trial.latency_seconds if job.system.learner else job.bundle_latency()
            trials[job.system.name].append(replace(trial, latency_seconds=latency))
        rows = [Row.of(name, each) for name, each in trials.items()]
        write_text(output / "summary.jsonl", "".join(f"{json.dumps(asdict(row))}\n" for row in rows))
        notes = list(dict.fromkeys(note for fold in folds for note in fold.pool.notes))

        from ehtnn_trainer.papers.comparison.report import write_comparison_report

        first = {name: each[0] for name, each in trials.items()}
        write_comparison_report(
            output / REPORT_FILE, rows, first, f"{described(chosen)}\n{LEGEND}", notes, with_audio
        )
    predictions = [job.folder / unlabelled.file_name for job in plan] if unlabelled else []
    return Comparison(rows, trials, notes, output / REPORT_FILE, predictions)


@contextmanager
def _claimed(output: Path, folds: Sequence[Fold], recipe: Recipe, random_split: bool) -> Iterator[None]:
    """Save the splits, unless the folder is in use or its results are for other data or settings."""
    recordings = folds[0].pool.recordings + (folds[0].test if folds[0].test_is_given else [])
    clips = [(item.digest, item.clip.values, item.clip.group, item.clip.split) for item in recordings]
    settings = replace(recipe, seed=0).changes()
    identity = fingerprint(clips, (settings, len(folds[0].pool.recordings), random_split), version("ehtnn"))
    described = [f"{name}={value}" for name, value in settings.items()] + ["--split random"] * random_split
    output.mkdir(parents=True, exist_ok=True)
    with locked(output / _LOCK, "comparison", output):
        earlier = _marker_of(output)
        if earlier is not None and earlier.get("fingerprint") != identity:
            raise DataError(
                f"{output} compares other clips or settings. It was made with "
                f"{earlier.get('settings') or 'the defaults'}. Repeat that, or choose another folder."
            )
        write_text(output / _MARKER, json.dumps({"fingerprint": identity, "settings": ", ".join(described)}))
        for fold in folds:
            rows = [[*clip_cells(i.clip), i.label, side] for side, items in fold.sides.items() for i in items]
            (output / f"seed{fold.seed}").mkdir(exist_ok=True)
            write_csv(output / f"seed{fold.seed}" / "split.csv", [[*CLIP_HEADER, "label", "split"], *rows])
        yield


def _marker_of(output: Path) -> dict[str, str] | None:
    try:
        return dict(json.loads((output / _MARKER).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise DataError(f"{output / _MARKER} is damaged. Choose another folder.") from error


def _unlabelled(path: Path) -> Unlabelled:
    clips = read_unlabelled(path)
    recordings, skipped = decode(clips, SAMPLE_RATE)
    report_skipped(skipped)
    if not recordings:
        raise DataError(f"None of the clips in {path} could be read. Its paths are relative to it.")
    usable = {(item.clip.location, item.clip.span): item for item in recordings}
    rows = [(clip.metadata["id"], usable.get((clip.location, clip.span))) for clip in clips]
    identity = fingerprint([(name, item and item.digest) for name, item in rows])
    return Unlabelled(f"predicted-{identity[:6]}.csv", rows)
