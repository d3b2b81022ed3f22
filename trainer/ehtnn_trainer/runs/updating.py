"""`update`: a run's next version, for new clips or new labels, at a fraction of the cost of training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehtnn.audio.files import FilePath
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.manifest_json import parse_manifest
from ehtnn.bundle.reader import MANIFEST_NAME
from ehtnn.cli.terminal import printable
from ehtnn.corpora import Corpus, Data
from ehtnn.errors import DataError
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER
from ehtnn_trainer.data.dataset import Dataset, Pool, load_pool
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import split_recordings
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.families.choice import FAMILIES, candidates, create, given_settings, refuse_unread
from ehtnn_trainer.runs.pipeline import Result, check_ready, make_scored_run
from ehtnn_trainer.runs.preparing import prepared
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
        new = [path.resolve() for path in paths]
        merged[kind] = [path for path in vars(record.sources)[kind] if path not in (*gone, *new)] + new
    if not recipe.teacher and not unlabelled:
        merged["unlabelled"] = []
    sources = Sources(**merged)
    family_type = _family_of(record)
    given = given_settings(recipe, own_network=network is not None)
    refuse_unread(given & {*(settings or ()), "network"}, family_type)
    check_ready(output, sources, recipe, overwrite)
    if not sources.data:
        raise DataError("The run's data has moved. Give all the data, old and new, after the run's folder.")
    family = create(family_type, recipe, own_network=network is not None)
    family.check()
    wanted = family.settings.data
    pool = family.segmented(
        _without_repeats(load_pool(select(_latest(sources.read(wanted)), wanted), wanted))
    )
    if (
        gone
        and len({item.digest for item in pool.recordings} & record.held_out.keys()) < len(record.held_out) / 2
    ):
        raise DataError("Most of the run's clips are missing, and would be forgotten. Give them as well.")
    split = split_recordings(pool.recordings, recipe.held_out, recipe.seed, earlier=record.held_out)
    ready = prepared(family, sources, pool, split)
    manifest = _manifest_of(run)
    if manifest.provenance.get("own_network") and network is None:
        raise RecipeError("The run has a network of your own. Update it from Python, and pass that network.")
    notes = [*ready.dataset.notes, *_changes(manifest, ready.dataset)]
    ready = replace(ready, dataset=replace(ready.dataset, notes=notes))
    # Clips that are no longer in the data keep their side, in case they come back.
    new_record = RunRecord.of(sources, recipe, family.name, ready.dataset)
    new_record = replace(new_record, held_out={**record.held_out, **new_record.held_out})
    earlier = (
        run / FLOAT_FOLDER if recipe.update_share or not (ready.everything or record.predicted) else None
    )
    return make_scored_run(
        ready,
        output,
        new_record,
        network=network,
        earlier=earlier,
        overwrite=overwrite,
        with_audio=with_audio,
    )


def _family_of(record: RunRecord) -> type[Family]:
    if record.family is None:
        return candidates(record.recipe)[-1]
    if record.family not in FAMILIES:
        raise DataError(f"This release cannot update a model of the family {record.family!r}. Upgrade ehtnn.")
    return FAMILIES[record.family]


def _manifest_of(run: Path) -> Manifest:
    """A run whose export failed has only the float model's, and one with no networks only the bundle's."""
    for folder in (FLOAT_FOLDER, BUNDLE_FOLDER):
        if (path := run / folder / MANIFEST_NAME).exists():
            return parse_manifest(path.read_bytes())
    raise DataError(f"The model in {run} is missing. Restore it, or train anew.")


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
