"""`train`: data in, a run with a scored int8 bundle out."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import ehtnn
from ehtnn.files import FilePath
from ehtnn.frontend import FrontEnd
from ehtnn.terminal import printable
from ehtnn.tree import Node
from ehtnn_exporter.atomic import check_destination
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.errors import ExportError
from ehtnn_exporter.options import BUNDLE_FILES, FLOAT_FILES, FLOAT_FOLDER
from ehtnn_trainer.dataset import Dataset, prepare_dataset
from ehtnn_trainer.evaluation import Evaluation
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.tree_drawing import tree_text
from ehtnn_trainer.tree_measures import measure_tree

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained
    from ehtnn_trainer.networks import Network

_BUNDLE_FOLDER = "model"

log = logging.getLogger("ehtnn.trainer")


@dataclass(frozen=True)
class Result:
    bundle: Path
    held_out: Evaluation | None
    """The int8 bundle's scores on clips that training never saw, if there were any to spare."""
    by_speaker: bool
    """Whether those clips are of other speakers."""
    notes: Sequence[str]


def train(
    data: FilePath | Sequence[FilePath],
    run: FilePath,
    recipe: Recipe | None = None,
    *,
    network: "Network | None" = None,
    overwrite: bool = False,
) -> Result:
    """Train on folders or tables of clips, and leave a bundle in `run`/model.

    `network` replaces the default CNNs. An interrupted call resumes when it is made again.
    """
    recipe, run = recipe or Recipe(), Path(run)
    bundle, checkpoints = run / _BUNDLE_FOLDER, run / ".ehtnn-checkpoints"
    check_destination(bundle, BUNDLE_FILES, overwrite)
    check_destination(run / FLOAT_FOLDER, FLOAT_FILES, overwrite)
    require_keras("Training")
    frontend = FrontEnd()
    dataset = prepare_dataset(data, recipe, frontend.sample_rate)
    root = recipe.tree_for(dataset.counts)
    run.mkdir(parents=True, exist_ok=True)
    log.info("%s", _describe(dataset, root))

    from ehtnn_trainer.learning import learn

    _store(learn(dataset, root, frontend, recipe, network, checkpoints), dataset, run, overwrite)
    shutil.rmtree(checkpoints)
    held_out, notes = _score(bundle, dataset), list(dataset.notes)
    if held_out and held_out.scores.accuracy <= held_out.baseline.accuracy:
        notes.append(
            "This model is no more accurate than always guessing the largest class. Do not rely on it."
        )
    return Result(bundle, held_out, dataset.split.by_speaker, notes)


def _store(trained: "Trained", dataset: Dataset, run: Path, overwrite: bool) -> None:
    """The bundle comes first, so that an interrupted export leaves nothing in the way of resuming."""
    from ehtnn_exporter.trained import save_trained

    def save_float() -> None:
        save_trained(trained, run / FLOAT_FOLDER, overwrite=overwrite)
        skipped = "".join(f"{printable(line)}\n" for line in dataset.skipped)
        (run / FLOAT_FOLDER / "skipped.txt").write_text(skipped, "utf-8")

    try:
        from ehtnn_exporter.export import export

        checks = export(trained, run / _BUNDLE_FOLDER, overwrite=overwrite)
    except (ExportError, ImportError) as error:
        save_float()
        raise ExportError(f"{error}\nThe trained networks are kept in {run}, for `ehtnn export`.") from error
    save_float()
    for name, check in checks.items():
        log.info(
            "The %s files give the float model's label on %.1f%% of %d clips.",
            name,
            100 * check.agreement,
            check.clips,
        )


def _describe(dataset: Dataset, root: Node) -> str:
    counts, mode = dataset.counts, dataset.mode
    measures = measure_tree(root, counts)
    tree = tree_text(root, counts)
    return (
        f"{len(dataset.split.training)} clips to train on and {len(dataset.split.held_out)} held out, "
        f"heard as {mode.kind} in windows of {mode.window_seconds:g} s.\n{tree}\n"
        f"Height {measures.height}; a training clip passes {measures.expected_depth:.2f} nodes on average."
    )


def _score(bundle: Path, dataset: Dataset) -> Evaluation | None:
    held_out = dataset.split.held_out
    if not held_out:
        return None
    model = ehtnn.load(bundle)
    heard = [model.classify(item.samples(), sample_rate=item.sample_rate) for item in held_out]
    return Evaluation.of([item.label for item in held_out], heard, skipped=dataset.skipped)
