"""`train`: data in, a run with a scored int8 bundle and a report out."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ehtnn
from ehtnn.files import FilePath
from ehtnn.terminal import printable
from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn_exporter.atomic import check_destination
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.errors import ExportError
from ehtnn_exporter.options import BUNDLE_FILES, FLOAT_FILES, FLOAT_FOLDER, FORMATS
from ehtnn_trainer.corpora import Data
from ehtnn_trainer.corpora.background import background_files
from ehtnn_trainer.corpora.sources import Sources
from ehtnn_trainer.dataset import Dataset, prepare_dataset
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.errors import DataError, RecipeError
from ehtnn_trainer.evaluation import Evaluation, hear, roots_of
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.report.destination import REPORT_FILE, check_report_destination
from ehtnn_trainer.run_record import RunRecord
from ehtnn_trainer.trees.arrange import trees_for
from ehtnn_trainer.trees.drawing import tree_text
from ehtnn_trainer.trees.measures import measure_tree

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained
    from ehtnn_trainer.networks import Network

BUNDLE_FOLDER = "model"
_GOOD_RECALL, _ENOUGH_CLIPS = 0.9, 30
_CHECKPOINT_FOLDER = ".ehtnn-checkpoints"

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Result:
    bundle: Path
    report: Path
    held_out: Evaluation | None
    """The int8 bundle's scores on clips that training never saw, if there were any to spare."""
    by_speaker: bool
    """Whether those clips are of other speakers."""
    notes: Sequence[str]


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

    `negatives` are recordings of talk and other words, and `noise` of any other sound. `unlabelled`
    is any speech, for the recipe's teacher.
    `network` replaces the default CNNs, and `with_audio` puts the worst mistakes' sound in the report.
    An interrupted call resumes when it is made again.
    """
    recipe, run = recipe or Recipe(), Path(run)
    sources = Sources.of(data, negatives, noise, unlabelled)
    check_ready(run, sources, recipe, network, overwrite)
    dataset = prepare_dataset(sources, recipe)
    make_run(dataset, run, RunRecord.of(sources, recipe, dataset), network=network, overwrite=overwrite)
    return finish_run(run, dataset, with_audio)


def check_ready(
    run: Path, sources: Sources, recipe: Recipe, network: "Network | None", overwrite: bool
) -> None:
    """All that can be refused before any work is done."""
    if run.resolve() in {path.resolve() for paths in vars(sources).values() for path in paths}:
        raise DataError(f"{run} is the data's own folder. Give the run a folder of its own.")
    check_destination(run / BUNDLE_FOLDER, BUNDLE_FILES, overwrite)
    check_destination(run / FLOAT_FOLDER, FLOAT_FILES, overwrite)
    if network and recipe.nodes != "shared":
        raise RecipeError('A network of your own needs nodes = "shared".')
    if (recipe.encoder or recipe.teacher) and recipe.nodes != "shared":
        raise RecipeError('An encoder or a teacher needs nodes = "shared".')
    if network and recipe.encoder:
        raise RecipeError(
            "An encoder takes the place of your own network. To keep that, make it the teacher."
        )
    if sources.unlabelled and not recipe.teacher:
        raise RecipeError("Only a teacher can use unlabelled audio. Add --teacher whisper-tiny.")
    require_keras("Training", large_networks=recipe.nodes == "thesis")
    check_report_destination(run / REPORT_FILE, overwrite=True)
    background_files(sources.unlabelled)
    if name := recipe.encoder or recipe.teacher:
        find_checkpoint(name)


def make_run(
    dataset: Dataset,
    run: Path,
    record: RunRecord,
    *,
    network: "Network | None" = None,
    earlier: "Trained | None" = None,
    overwrite: bool = False,
    formats: Sequence[str] = FORMATS,
    checkpoints: Path | None = None,
) -> None:
    """Train and export. A folder of `checkpoints` that is given is kept, for other runs to share."""
    listens = dataset.mode.kind == "events" and dataset.mode.windows == "speech"
    roots = trees_for(
        dataset.counts, record.recipe, gate=listens and record.recipe.nodes == "shared" and not network
    )
    run.mkdir(parents=True, exist_ok=True)
    log.info("%s", _describe(dataset, roots))

    from ehtnn_exporter.handover import export_from_any_back_end
    from ehtnn_exporter.trained import save_trained
    from ehtnn_trainer.learning import learn

    trained = learn(dataset, roots, record.recipe, network, checkpoints or run / _CHECKPOINT_FOLDER, earlier)
    skipped = "".join(f"{printable(line)}\n" for line in dataset.skipped)
    extras = {"skipped.txt": skipped, RunRecord.FILE_NAME: record.to_json()}
    # The bundle comes first, so that an interrupted export leaves nothing in the way of resuming.
    try:
        export_from_any_back_end(trained, run / BUNDLE_FOLDER, formats, overwrite)
    except (ExportError, ImportError) as error:
        save_trained(trained, run / FLOAT_FOLDER, overwrite=overwrite, extras=extras)
        raise ExportError(f"{error}\nThe trained networks are kept in {run}, for `ehtnn export`.") from error
    save_trained(trained, run / FLOAT_FOLDER, overwrite=overwrite, extras=extras)
    shutil.rmtree(run / _CHECKPOINT_FOLDER, ignore_errors=True)


def _describe(dataset: Dataset, roots: Mapping[str, Node]) -> str:
    mode = dataset.mode
    lines = [
        f"{len(dataset.split.training)} clips to train on and {len(dataset.split.held_out)} held out, "
        f"heard as {mode.kind} in windows of {mode.window_seconds:g} s."
    ]
    lines += [f"{dataset.added} of the former are ehtnn's own examples of anything else."] * bool(
        dataset.added
    )
    for column, counts in dataset.counts.items():
        measures = measure_tree(roots[column], counts)
        lines += [
            *([printable(column)] if len(roots) > 1 else []),
            tree_text(roots[column], counts),
            f"Height {measures.height}; a clip passes {measures.expected_depth:.2f} nodes on average.",
        ]
    return "\n".join(lines)


def finish_run(run: Path, dataset: Dataset, with_audio: bool) -> Result:
    """Score the bundle on the held-out clips, and write the report."""
    from ehtnn_trainer.report.page import write_model_report

    model, notes = ehtnn.load(run / BUNDLE_FOLDER), list(dataset.notes)
    notes += _threshold_notes(model.manifest.provenance.get("thresholds"), dataset.split.by_speaker)
    outcomes = [hear(model, item.clip, item.samples()) for item in dataset.split.held_out]
    held_out = Evaluation.of(outcomes, roots_of(model), skipped=dataset.skipped) if outcomes else None
    if held_out and held_out.scores.accuracy <= held_out.baseline.accuracy:
        notes.append(
            "This model is no more accurate than always guessing the largest class. Do not rely on it."
        )
    notes += _suggestions(dataset, model.manifest.provenance["recipe"], held_out)
    title = f"{run.resolve().name}, on held-out {'speakers' if dataset.split.by_speaker else 'takes'}"
    write_model_report(run / REPORT_FILE, title, model, held_out, notes, with_audio)
    return Result(run / BUNDLE_FOLDER, run / REPORT_FILE, held_out, dataset.split.by_speaker, notes)


def _suggestions(dataset: Dataset, recipe: Mapping[str, Any], held_out: Evaluation | None) -> list[str]:
    if recipe.keys() & {"encoder", "teacher", "nodes"}:
        return []
    is_weak = held_out is not None and held_out.scores.macro_recall < _GOOD_RECALL
    if dataset.mode.kind == "utterances":
        cure = "A small network learns little from sentences, such as accents. Try --encoder whisper-small."
        return [cure] * (is_weak or held_out is None)
    counts = [
        n for each in dataset.counts.values() for label, n in each.items() if label not in RESERVED_LABELS
    ]
    if not is_weak and min(counts) >= _ENOUGH_CLIPS:
        return []
    return [
        f"{'Some labels are often missed' if is_weak else 'A label has few clips'}. A pretrained encoder "
        "can help: --teacher whisper-tiny keeps this small model, and --encoder whisper-tiny gives a slower "
        "and more accurate one. Either downloads 150 MB."
    ]


def _threshold_notes(facts: Mapping[str, Any] | None, by_speaker: bool) -> list[str]:
    if not facts:
        return []
    if facts["set_on"] == "held-out talk":
        accepts, hours = facts["false_accepts_in_it"], facts["talk_hours"]
        return [
            f"The thresholds for listening give {accepts} false accepts in {hours} hours of held-out talk."
        ]
    takes = "set on held-out speakers' takes" if by_speaker else "set on held-out takes of the same voices"
    return [
        f"The thresholds for listening are {'defaults' if facts['set_on'] == 'nothing' else takes}, "
        "and the rate of false accepts is unmeasured. Hours of talk, given with --negatives, would set it."
    ]
