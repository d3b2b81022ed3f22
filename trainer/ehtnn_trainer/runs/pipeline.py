"""`train`: data in, a run with a scored int8 bundle and a report out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import ehtnn
from ehtnn.audio.files import FilePath
from ehtnn.cli.terminal import printable
from ehtnn.corpora import Data
from ehtnn.corpora.background import background_files
from ehtnn.errors import DataError
from ehtnn.tree import Node
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import FLOAT_FOLDER, FORMATS
from ehtnn_trainer.data.dataset import Dataset, prepare_dataset
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.evaluation.clips import Evaluation, hear, roots_of
from ehtnn_trainer.evaluation.report.destination import REPORT_FILE, check_report_destination
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs.advice import advice
from ehtnn_trainer.runs.run_folder import BUNDLE_FOLDER, CHECKPOINT_FOLDER, check_run_destination, new_run
from ehtnn_trainer.runs.run_record import RunRecord
from ehtnn_trainer.trees.arrange import trees_for
from ehtnn_trainer.trees.drawing import tree_text
from ehtnn_trainer.trees.gate import below_gate
from ehtnn_trainer.trees.measures import measure_tree

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained
    from ehtnn_trainer.networks import Network

_GATE_LEGEND = "The root is a gate, which stops plain background early. The next node can say _silence_ too."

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
    return make_scored_run(
        dataset, run, RunRecord.of(sources, recipe, dataset), network, None, overwrite, with_audio
    )


def check_ready(
    run: Path, sources: Sources, recipe: Recipe, network: "Network | None", overwrite: bool
) -> None:
    """All that can be refused before any work is done."""
    if run.resolve() in {path.resolve() for paths in vars(sources).values() for path in paths}:
        raise DataError(f"{run} is the data's own folder. Give the run a folder of its own.")
    check_run_destination(run, overwrite)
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


def make_scored_run(
    dataset: Dataset,
    run: Path,
    record: RunRecord,
    network: "Network | None",
    earlier: "Trained | None",
    overwrite: bool,
    with_audio: bool,
) -> Result:
    """With the bundle's scores on the held-out clips, and a report."""
    from ehtnn_trainer.evaluation.report.page import write_model_report

    with new_run(run, overwrite) as made:
        _train_and_export(dataset, made, record, network, earlier, FORMATS, run / CHECKPOINT_FOLDER)
        model, split = ehtnn.load(made / BUNDLE_FOLDER), dataset.split
        outcomes = [hear(model, item.clip, item.samples()) for item in split.held_out]
        held_out = Evaluation.of(outcomes, roots_of(model), skipped=dataset.skipped) if outcomes else None
        notes = [*dataset.notes, *advice(model.manifest, dataset, held_out)]
        title = f"{run.resolve().name}, on held-out {'speakers' if split.by_speaker else 'takes'}"
        write_model_report(made / REPORT_FILE, title, model, held_out, notes, with_audio)
    return Result(run / BUNDLE_FOLDER, run / REPORT_FILE, held_out, split.by_speaker, notes)


def make_run(dataset: Dataset, run: Path, record: RunRecord, checkpoints: Path | None = None) -> None:
    """In TFLite alone, for a caller that scores it. Given `checkpoints` are kept, for other runs to share."""
    with new_run(run, overwrite=True) as made:
        _train_and_export(
            dataset, made, record, None, None, ["tflite"], checkpoints or run / CHECKPOINT_FOLDER
        )


def _train_and_export(
    dataset: Dataset,
    folder: Path,
    record: RunRecord,
    network: "Network | None",
    earlier: "Trained | None",
    formats: Sequence[str],
    checkpoints: Path,
) -> None:
    listens = dataset.mode.kind == "events" and dataset.mode.windows == "speech"
    roots = trees_for(
        dataset.counts, record.recipe, gate=listens and record.recipe.nodes == "shared" and not network
    )
    log.info("%s", _describe(dataset, roots))

    from ehtnn_exporter.handover import export_from_any_back_end
    from ehtnn_exporter.trained import save_trained
    from ehtnn_trainer.training.learning import learn

    trained = learn(dataset, roots, record.recipe, network, checkpoints, earlier)
    skipped = "".join(f"{printable(line)}\n" for line in dataset.skipped)
    save_trained(
        trained, folder / FLOAT_FOLDER, extras={"skipped.txt": skipped, RunRecord.FILE_NAME: record.to_json()}
    )
    export_from_any_back_end(trained, folder / BUNDLE_FOLDER, formats, overwrite=False)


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
            *[_GATE_LEGEND] * (below_gate(roots[column]) is not roots[column]),
            f"Height {measures.height}; a clip passes {measures.expected_depth:.2f} nodes on average.",
        ]
    return "\n".join(lines)
