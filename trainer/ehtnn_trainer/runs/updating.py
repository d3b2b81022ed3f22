"""`update`: a run's next version, for new clips or new labels, scored against the last on the same clips."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ehtnn
from ehtnn.audio.files import FilePath
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.manifest_json import parse_manifest
from ehtnn.bundle.reader import MANIFEST_NAME
from ehtnn.corpora import Corpus, Data
from ehtnn.errors import DataError
from ehtnn.text import printable
from ehtnn.tree import RESERVED_LABELS
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER
from ehtnn_trainer.data.dataset import Dataset, Pool, load_pool
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import split_recordings
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.families.choice import (
    FAMILIES,
    candidates,
    create,
    family_of,
    given_settings,
    refuse_unread,
)
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs.pipeline import Earlier, Result, check_ready, make_scored_run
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
    """Train on the run's own data as it is now, and on `data`, and leave a new run in `output`.

    Clips keep their side of the split, and `Result.changes` has each label's recall before and after.
    A long schedule is shortened by starting from the run's weights; a short one is run again in full.
    `settings` override the run's recipe. A run of your own `network` needs that network again. The other
    arguments and the errors are those of `train`.
    """
    run, output, record = Path(run), Path(output), RunRecord.read(Path(run) / FLOAT_FOLDER)
    recipe, manifest, own_network = record.recipe.overridden(settings or {}), _manifest_of(run), bool(network)
    for name in _FIXED_SETTINGS:
        if getattr(recipe, name) != getattr(record.recipe, name):
            raise RecipeError(f"An update keeps the run's {name}. To change it, use `ehtnn train`.")
    if manifest.provenance.get("own_network") and not own_network:
        raise RecipeError("The run has a network of your own. Update it from Python, and pass that network.")
    kind = _family_for(record, recipe, own_network)
    refuse_unread(given_settings(recipe, own_network=own_network) & {*(settings or ()), "network"}, kind)
    sources, has_moved = _merged(record.sources, Sources.of(data, negatives, noise, unlabelled))
    if not recipe.teacher and not unlabelled:
        sources = replace(sources, unlabelled=[])
    check_ready(output, sources, recipe, [kind], overwrite)
    family = create(kind, recipe, own_network=own_network)
    family.check()

    wanted = family.settings.data
    pool = _without_repeats(load_pool(select(_latest(sources.read(wanted)), wanted), wanted))
    if has_moved:
        _refuse_to_forget(manifest, record, pool.recordings)
    if not family.suits(pool):  # A sound has joined some phrases, say.
        family = family_of(recipe, pool, own_network=own_network)
        family.check()
    pool = family.segmented(pool)
    split = split_recordings(pool.recordings, recipe.held_out, recipe.seed, earlier=record.held_out)
    ready = prepared(family, sources, pool, split)
    notes = [*ready.dataset.notes, *_label_notes(manifest, ready.dataset)]
    # A refitted model has learnt the held-out clips, so it is no fair start for one that is scored on them.
    warm = record.family in (None, family.name) and bool(recipe.update_share or not record.predicted)
    if warm and record.predicted:
        notes.append(
            "update_share starts from a model that learnt the held-out clips, which flatters scores."
        )
    ready = replace(ready, dataset=replace(ready.dataset, notes=notes))
    earlier = Earlier(
        run / FLOAT_FOLDER if warm else None, _labels(manifest), _predictions(run, record, split.held_out)
    )
    # Clips that are no longer in the data keep their side, in case they come back.
    new = RunRecord.of(sources, recipe, family.name, ready.dataset)
    new = replace(new, held_out={**record.held_out, **new.held_out})
    return make_scored_run(ready, output, new, network, earlier, overwrite=overwrite, with_audio=with_audio)


def _manifest_of(run: Path) -> Manifest:
    """A run whose export failed has only the float model's, and one with no networks only the bundle's."""
    for folder in (FLOAT_FOLDER, BUNDLE_FOLDER):
        if (path := run / folder / MANIFEST_NAME).exists():
            return parse_manifest(path.read_bytes())
    raise DataError(f"The model in {run} is missing. Restore it, or train anew.")


def _family_for(record: RunRecord, recipe: Recipe, own_network: bool) -> type[Family]:
    """The run's own, unless a new setting, such as a teacher, needs another."""
    if record.family and record.family not in FAMILIES:
        raise DataError(f"This release cannot update a model of the family {record.family!r}. Upgrade ehtnn.")
    possible = candidates(recipe, own_network=own_network)
    return next((family for family in possible if family.name == record.family), possible[-1])


def _merged(old: Sources, new: Sources) -> tuple[Sources, bool]:
    """The run's sources that still exist and then the new ones; and whether any labelled data has gone."""
    gone, merged = [path for paths in vars(old).values() for path in paths if not path.exists()], {}
    for source in gone:
        log.warning("The run's data at %s is no longer there.", printable(str(source)))
    for kind, paths in vars(new).items():
        given = [path.resolve() for path in paths]
        merged[kind] = [path for path in vars(old)[kind] if path not in (*gone, *given)] + given
    if not merged["data"]:
        raise DataError("The run's data has moved. Give all the data, old and new, after the run's folder.")
    return Sources(**merged), any(path in gone for path in old.data)


def _latest(corpus: Corpus) -> Corpus:
    """A clip that several sources list has the label that the last gives it."""
    clips = {(clip.file.resolve(), clip.span): clip for clip in corpus.clips}
    return replace(corpus, clips=list(clips.values())).without_test_list()


def _without_repeats(pool: Pool) -> Pool:
    """The new data is often a copy of the old, with more in it."""
    return replace(pool, recordings=list({item.digest: item for item in pool.recordings}.values()))


def _refuse_to_forget(earlier: Manifest, record: RunRecord, recordings: Sequence[Recording]) -> None:
    """Only clips of ordinary labels count, since a run's negatives are mostly its own, or cut from files."""
    ordinary = [item for item in recordings if item.label not in RESERVED_LABELS]
    counts = next(iter(earlier.training_counts.values()))
    before = sum(count for label, count in counts.items() if label not in RESERVED_LABELS)
    if sum(item.digest in record.held_out for item in ordinary) < before / 2:
        raise DataError("Most of the run's clips are missing, and would be forgotten. Give them as well.")
    present = {value for item in ordinary for value in (item.label, *item.clip.values)}
    if lost := sorted(_labels(earlier) - present - set(RESERVED_LABELS)):
        raise DataError(
            f"The clips of {', '.join(lost)} are missing, and would be forgotten. Give them as well."
        )


def _predictions(run: Path, record: RunRecord, held_out: Sequence[Recording]) -> dict[bytes, str]:
    """The earlier model's label for each of these clips, from before it learnt any of them."""
    if not (run / BUNDLE_FOLDER / MANIFEST_NAME).exists():
        return {}
    model = ehtnn.load(run / BUNDLE_FOLDER)
    return {
        item.digest: record.predicted.get(item.digest)
        or model.classify(item.samples(), sample_rate=item.sample_rate).label
        for item in held_out
    }


def _labels(manifest: Manifest) -> set[str]:
    return {label for tree in manifest.trees.values() for label in tree.root.labels}


def _label_notes(earlier: Manifest, dataset: Dataset) -> Sequence[str]:
    before, now = _labels(earlier), {label for counts in dataset.counts.values() for label in counts}
    changes = {"The update added": now - before, "The update removed": before - now - set(RESERVED_LABELS)}
    return [f"{what}: {', '.join(sorted(labels))}." for what, labels in changes.items() if labels]
