"""`train`: data in, a run with a scored int8 bundle and a report out."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import ehtnn
from ehtnn.audio.files import FilePath
from ehtnn.bundle.manifest import KeywordSettings
from ehtnn.corpora import Data
from ehtnn.corpora.background import background_files
from ehtnn.errors import DataError
from ehtnn.text import printable
from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn.writing import write_text
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER, FORMATS
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.encoders.checkpoint import LOCAL_FOLDER, SHIPPED_TRUNK, known_encoder
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.evaluation.clips import Evaluation, predict, roots_of
from ehtnn_trainer.evaluation.report.destination import REPORT_FILE, check_report_destination
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.families.choice import candidates, check_any, given_settings, refuse_unread
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs.advice import RecallChange, advice
from ehtnn_trainer.runs.preparing import Prepared, prepare
from ehtnn_trainer.runs.run_folder import CHECKPOINT_FOLDER, check_run_destination, new_run
from ehtnn_trainer.runs.run_record import RunRecord
from ehtnn_trainer.training.job import Job, Scored
from ehtnn_trainer.trees.arrange import below_gate
from ehtnn_trainer.trees.drawing import tree_text
from ehtnn_trainer.trees.measures import measure_tree

if TYPE_CHECKING:
    from ehtnn_trainer.networks import Network

_GATE_LEGEND = "The root is a gate, which stops plain background early. The next node can say _silence_ too."
_REFITTED = "After it was scored, the model was trained again with the held-out clips too."
_PRIVATE_SETTINGS = ("confusion", "keep", "drop")

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Result:
    """What `train` and `update` return."""

    bundle: Path
    report: Path
    held_out: Evaluation | None
    """Scores of the exported model on clips that it had not been trained on, if there were any to spare."""
    by_speaker: bool
    """Whether those clips are of other speakers."""
    notes: Sequence[str]
    """All that the report notes, about the model and its data."""
    advice: Sequence[str] = ()
    """The notes about the model, most important first."""
    refitted: bool = False
    """Whether the bundle was trained again after scoring, with the held-out clips too."""
    changes: Mapping[str, RecallChange] = field(default_factory=dict)
    """For an update, each label's recall before and after."""
    false_accepts_an_hour: Mapping[str, float] = field(default_factory=dict)
    """By label, what to expect in continuous speech, if the model was calibrated for that."""


class Earlier(NamedTuple):
    """The run that is being updated."""

    float_folder: Path | None
    """None if training must not start from its weights."""
    labels: set[str]
    predicted: Mapping[bytes, str]
    """Its label for each clip that is now held out, by digest. Empty if it has no bundle."""


def train(
    data: Data,
    run: FilePath,
    recipe: Recipe | None = None,
    *,
    network: "Network | None" = None,
    negatives: Data = (),
    noise: Data = (),
    unlabelled: Data = (),
    overwrite: bool = False,
    with_audio: bool = False,
) -> Result:
    """Train on folders or tables of clips, and leave a bundle in `run`/model.

    `negatives` are recordings of background speech and other words, and `noise` of any other sound.
    `unlabelled` is any speech, for the recipe's teacher. Each is a path or several, like `data`.
    `network` replaces the default CNNs, and `with_audio` puts the worst mistakes' sound in the report.
    An interrupted call resumes when it is made again.

    Raises `DataError` for data that cannot teach a model, `RecipeError` for a setting that is wrong or
    would have no effect, and `ExportError` if `run` holds a model and `overwrite` is not set.
    """
    recipe, run, own_network = recipe or Recipe(), Path(run), network is not None
    sources = Sources.of(data, negatives, noise, unlabelled)
    # The last candidate reads whatever the others do, so it stands for them before the data is decoded.
    possible = candidates(recipe, own_network=own_network)
    refuse_unread(given_settings(recipe, own_network=own_network), possible[-1])
    check_ready(run, sources, recipe, possible, overwrite)
    ready = prepare(sources, recipe, own_network=own_network)
    record = RunRecord.of(sources, recipe, ready.family.name, ready.dataset)
    return make_scored_run(ready, run, record, network, None, overwrite=overwrite, with_audio=with_audio)


def check_ready(
    run: Path, sources: Sources, recipe: Recipe, families: Sequence[type[Family]], overwrite: bool
) -> None:
    """All that can be refused before any work is done."""
    if run.resolve() in {path.resolve() for paths in vars(sources).values() for path in paths}:
        raise DataError(f"{run} is the data's own folder. Give the run a folder of its own.")
    check_run_destination(run, overwrite)
    if sources.unlabelled and not recipe.teacher:
        raise RecipeError("Only a teacher can use unlabelled audio. Add --teacher whisper-tiny.")
    if recipe.encoder_layers and not {recipe.encoder, recipe.teacher, recipe.deeper} - {
        None,
        "",
        SHIPPED_TRUNK,
    }:
        raise RecipeError("encoder_layers has no effect without a Whisper encoder. Remove it.")
    if "deeper_below" in recipe.changes() and not recipe.deeper:
        raise RecipeError("deeper_below has no effect without --deeper. Add --deeper trunk.")
    for name, kind in (("alpha", "extensive"), ("head", "head-and-tail")):
        if name in recipe.changes() and recipe.tree != kind:
            log.warning("%s has no effect, since it is for the %s tree.", name, kind)
    background_files(sources.unlabelled)
    check_any(families, recipe)  # Before the report, whose extra is part of the one that a family may need.
    check_report_destination(run / REPORT_FILE, overwrite=True)


def make_scored_run(
    ready: Prepared,
    run: Path,
    record: RunRecord,
    network: "Network | None",
    earlier: Earlier | None,
    *,
    overwrite: bool,
    with_audio: bool,
) -> Result:
    """Train, score on the held-out clips, refit if `ready` says so, and write the run with its report."""
    from ehtnn_trainer.evaluation.report.page import write_model_report

    family, dataset, everything, split = ready.family, ready.dataset, ready.everything, ready.dataset.split
    job = _job(family, dataset, family.trees(everything or dataset), record, run / CHECKPOINT_FOLDER)
    job = replace(job, network=network, earlier=earlier.float_folder if earlier else None)
    with new_run(run, overwrite) as made:
        _train_recorded(family, replace(job, formats=FORMATS[:1]) if everything else job, made, record)
        model = ehtnn.load(made / BUNDLE_FOLDER)
        outcomes = [predict(model, item.clip, item.samples()) for item in split.held_out]
        held_out = Evaluation.of(outcomes, roots_of(model), skipped=dataset.skipped) if outcomes else None
        predicted = {x.digest: y.prediction.label for x, y in zip(split.held_out, outcomes, strict=True)}
        if everything:
            log.info("Training again, with the %d held-out clips too.", len(outcomes))
            right = [item.prediction for item in outcomes if item.is_right]
            scored = Scored(model.manifest, [x.confidence for x in right if x.label not in RESERVED_LABELS])
            facts = {**job.provenance, "training_clips": everything.counts, "refitted": True}
            job = replace(job, dataset=everything, provenance=facts, scored=scored)
            for part in (BUNDLE_FOLDER, FLOAT_FOLDER):
                shutil.rmtree(made / part)
            _train_recorded(family, job, made, replace(record, predicted=predicted))
            model = ehtnn.load(made / BUNDLE_FOLDER)
        changes = _recall_changes(split.held_out, earlier, predicted) if earlier else {}
        closing = [*advice(family, model.manifest, dataset, held_out, changes)]
        notes = [*closing, *dataset.notes, *[_REFITTED] * bool(everything)]
        title = f"{run.resolve().name}, on held-out {'speakers' if split.by_speaker else 'recordings'}"
        write_model_report(made / REPORT_FILE, title, model, held_out, notes, with_audio)
    bundle, report = run / BUNDLE_FOLDER, run / REPORT_FILE
    rates = model.manifest.detector.false_accepts_an_hour
    return Result(
        bundle, report, held_out, split.by_speaker, notes, closing, bool(everything), changes, rates
    )


def _recall_changes(
    held_out: Sequence[Recording], earlier: Earlier, predicted: Mapping[bytes, str]
) -> dict[str, RecallChange]:
    by_label, changes = defaultdict(list), {}
    for item in held_out if earlier.predicted else ():
        by_label[item.label].append(item)
    for label, clips in sorted(by_label.items()):
        before, after = (
            fmean(side[x.digest] == label for x in clips) for side in (earlier.predicted, predicted)
        )
        is_known = label in earlier.labels or set(clips[0].clip.values) <= earlier.labels
        changes[label] = RecallChange(len(clips), before if is_known else None, after)
    return changes


def make_run(
    family: Family, dataset: Dataset, run: Path, record: RunRecord, checkpoints: Path | None = None
) -> None:
    """In TFLite alone, for a caller that scores it. Given `checkpoints` are kept, for other runs to share."""
    family.check()
    job = _job(family, dataset, family.trees(dataset), record, checkpoints or run / CHECKPOINT_FOLDER)
    with new_run(run, overwrite=True) as made:
        _train_recorded(family, replace(job, formats=FORMATS[:1]), made, record)


def _job(
    family: Family, dataset: Dataset, roots: Mapping[str, Node], record: RunRecord, checkpoints: Path
) -> Job:
    log.info("This run trains %s.\n%s", family.description, _describe(dataset, roots))
    for note in dataset.notes:
        log.info("Note: %s", printable(note))
    provenance = {
        "made_by": f"ehtnn {version('ehtnn')}",
        "recipe": _public_settings(record.recipe),
        "training_clips": dataset.counts,
        "notes": dataset.notes,
    }
    return Job(dataset, roots, checkpoints, provenance)


def _public_settings(recipe: Recipe) -> dict[str, Any]:
    """For a bundle, which names no path and no person."""
    public = {name: value for name, value in recipe.changes().items() if name not in _PRIVATE_SETTINGS}
    folders = [
        name
        for name in ("encoder", "teacher", "deeper", "trunk")
        if public.get(name, SHIPPED_TRUNK) not in ("", SHIPPED_TRUNK) and not known_encoder(public[name])
    ]
    return public | dict.fromkeys(folders, LOCAL_FOLDER)


def _train_recorded(family: Family, job: Job, made: Path, record: RunRecord) -> None:
    """Float networks outlast a failed export, so they get their record even then."""
    folder = made / FLOAT_FOLDER
    try:
        family.train(job, made)
        folder.mkdir(exist_ok=True)
    finally:
        if folder.exists():
            record.write(folder)
            write_text(folder / "skipped.txt", "".join(f"{printable(x)}\n" for x in job.dataset.skipped))


def _describe(dataset: Dataset, roots: Mapping[str, Node]) -> str:
    mode = dataset.mode
    clips = f"{len(dataset.split.training)} clips to train on and {len(dataset.split.held_out)} held out"
    windows = f", classified as {mode.kind} in windows of {mode.window_seconds:g} s"
    lines = [f"{clips}{'' if isinstance(dataset.proposer, KeywordSettings) else windows}."]
    lines += [
        f"{count} of the examples of {label} are ehtnn's own."
        for label, count in dataset.generated.items()
        if count
    ]
    lines += [f"{dataset.added} of the former are ehtnn's own negatives."] * bool(dataset.added)
    for column, counts in dataset.counts.items():
        measures = measure_tree(roots[column], counts)
        lines += [
            *([printable(column)] if len(roots) > 1 else []),
            tree_text(roots[column], counts),
            *[_GATE_LEGEND] * (below_gate(roots[column]) is not roots[column]),
            f"Height {measures.height}; a clip passes {measures.expected_depth:.2f} nodes on average.",
        ]
    return "\n".join(lines)
