"""`update`: a run's next version, for new clips or new labels, at a fraction of the cost of training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehtnn.audio.files import FilePath
from ehtnn.bundle.manifest import Manifest
from ehtnn.cli.terminal import printable
from ehtnn.corpora import Corpus, Data
from ehtnn.errors import DataError
from ehtnn_exporter.options import FLOAT_FOLDER
from ehtnn_trainer.data.dataset import Dataset, Pool, load_pool, make_dataset, with_unlabelled
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import split_recordings
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.runs.pipeline import Result, check_ready, make_scored_run
from ehtnn_trainer.runs.run_record import RunRecord

if TYPE_CHECKING:
    from ehtnn_trainer.networks import Network

_FIXED_SETTINGS = ("nodes", "encoder", "width", "columns", "column_mode")

log = logging.getLogger("ehtnn.trainer")


def update(
    run: FilePath,
    output: FilePath,
    data: Data = (),
    settings: Mapping[str, Any] | None = None,
    *,
    network: "Network | None" = None,
    negatives: Data = (),
    noise: Data = (),
    unlabelled: Data = (),
    overwrite: bool = False,
    with_audio: bool = False,
) -> Result:
    """Train on the run's own data as it is now, and on `data`, starting from the run's weights.

    `settings` override the run's recipe. A run of your own `network` needs that network again.
    """
    run, output, record = Path(run), Path(output), RunRecord.read(Path(run) / FLOAT_FOLDER)
    recipe = record.recipe.overridden(settings or {})
    for name in _FIXED_SETTINGS:
        if getattr(recipe, name) != getattr(record.recipe, name):
            raise RecipeError(f"An update keeps the run's {name}. To change it, use `ehtnn train`.")
    gone = [path for paths in vars(record.sources).values() for path in paths if not path.exists()]
    for source in gone:
        log.warning("The run's data at %s is no longer there.", printable(str(source)))
    merged = {}
    for kind, paths in vars(Sources.of(data, negatives, noise, unlabelled)).items():
        given = [path.resolve() for path in paths]
        merged[kind] = [path for path in vars(record.sources)[kind] if path not in (*gone, *given)] + given
    if not recipe.teacher and not unlabelled:
        merged["unlabelled"] = []
    sources = Sources(**merged)
    check_ready(output, sources, recipe, network, overwrite)
    if not sources.data:
        raise DataError("The run's data has moved. Give all the data, old and new, after the run's folder.")
    pool = _without_repeats(load_pool(select(_latest(sources.read(recipe)), recipe), recipe))
    if (
        gone
        and len({item.digest for item in pool.recordings} & record.held_out.keys()) < len(record.held_out) / 2
    ):
        raise DataError("Most of the run's clips are missing, and would be forgotten. Give them as well.")
    split = split_recordings(pool.recordings, recipe.held_out, recipe.seed, earlier=record.held_out)
    dataset = with_unlabelled(make_dataset(pool, split, recipe), sources)

    from ehtnn_exporter.trained import load_manifest, load_trained

    manifest = load_manifest(run / FLOAT_FOLDER)
    if manifest.provenance.get("own_network") and network is None:
        raise RecipeError("The run has a network of your own. Update it from Python, and pass that network.")
    dataset = replace(dataset, notes=[*dataset.notes, *_changes(manifest, dataset)])
    earlier = (
        None if recipe.has_encoder else load_trained(run / FLOAT_FOLDER)
    )  # A linear node is fitted anew.
    # Clips that are no longer in the data keep their side, in case they come back.
    new_record = RunRecord.of(sources, recipe, dataset)
    new_record = replace(new_record, held_out={**record.held_out, **new_record.held_out})
    return make_scored_run(dataset, output, new_record, network, earlier, overwrite, with_audio)


def _latest(corpus: Corpus) -> Corpus:
    """A clip that several sources list has the label that the last gives it."""
    clips = {(clip.file.resolve(), clip.span): clip for clip in corpus.clips}
    return replace(corpus, clips=list(clips.values())).without_test_list()


def _without_repeats(pool: Pool) -> Pool:
    """The new data is often a copy of the old, with more in it."""
    return replace(pool, recordings=list({item.digest: item for item in pool.recordings}.values()))


def _changes(earlier: Manifest, dataset: Dataset) -> Sequence[str]:
    before = {label for tree in earlier.trees.values() for label in tree.root.labels}
    now = {label for counts in dataset.counts.values() for label in counts}
    changes = {"The update added": now - before, "The update removed": before - now}
    return [f"{what}: {', '.join(sorted(labels))}." for what, labels in changes.items() if labels]
