"""From a user's data to the family of model for it, and the datasets that the family trains on."""

from collections import Counter
from dataclasses import dataclass, replace
from statistics import median

from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.dataset import Dataset, Pool, load_pool, make_dataset, with_unlabelled
from ehtnn_trainer.data.labels import check_labels
from ehtnn_trainer.data.selection import select
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import Split, split_recordings
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.families.choice import family_of
from ehtnn_trainer.recipe import Recipe

_MANY_SPEAKERS, _MANY_CLIPS = 20, 100


@dataclass(frozen=True)
class Prepared:
    family: Family
    dataset: Dataset
    """With the held-out clips that the model is scored on."""
    everything: Dataset | None
    """With nothing held out, if the model is to be refitted."""


def prepare(sources: Sources, recipe: Recipe, *, own_network: bool = False) -> Prepared:
    """Read, decode and split the data. Raises `DataError` or `RecipeError` if it cannot teach a model."""
    data = recipe.resolved().data
    pool = load_pool(select(sources.read(data), data).without_test_list(), data)
    family = family_of(recipe, pool, own_network=own_network)
    family.check()
    pool = family.segmented(pool)
    return prepared(family, sources, pool, split_recordings(pool.recordings, data.held_out, recipe.seed))


def prepared(family: Family, sources: Sources, pool: Pool, split: Split) -> Prepared:
    """For a split of the family's segmented `pool`."""
    wanted, everything = family.settings.data.refit, None
    if split.held_out and (is_small(pool) if wanted is None else wanted):
        whole = replace(split, training=pool.recordings, held_out=[])
        everything = with_unlabelled(dataset_for(family, pool, whole), sources)
    return Prepared(family, with_unlabelled(dataset_for(family, pool, split), sources), everything)


def is_small(pool: Pool) -> bool:
    """Whether the model would miss the held-out clips: those of one speaker in a few, or of a few clips.

    A corpus's own validation list is never trained on unasked, since its owner may score on it later.
    """
    clips = [item.clip for item in pool.recordings if item.label not in RESERVED_LABELS]
    if any(clip.split == "validation" for clip in clips):
        return False
    speakers = {clip.group for clip in clips} - {None}
    counts = Counter(key for clip in clips for key in enumerate(clip.values))
    return 0 < len(speakers) < _MANY_SPEAKERS or median(counts.values()) < _MANY_CLIPS


def dataset_for(family: Family, pool: Pool, split: Split) -> Dataset:
    """With the family's own negatives, and checked labels."""
    used = replace(pool, recordings=split.training + split.held_out)
    mode = family.mode(used)
    dataset = family.with_negatives(
        make_dataset(pool, split, mode, family.proposer(used, mode), family.settings.data)
    )
    rejects = family.rejects(dataset)
    columns = [{*counts, *RESERVED_LABELS * rejects} for counts in dataset.counts.values()]
    check_labels(columns, family.settings.training.label_mix)
    return dataset
