"""One seed's split of the data into training, validation and test clips."""

from dataclasses import dataclass, replace

from ehtnn.corpora import Corpus, Data, read_corpus
from ehtnn.errors import DataError
from ehtnn.text import label_key
from ehtnn_trainer.data.dataset import Dataset, Pool, load_pool
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording, decode, report_skipped
from ehtnn_trainer.data.selection import renamed, select, with_others_unknown
from ehtnn_trainer.data.splits import Split, overlaps, split_recordings
from ehtnn_trainer.families.choice import candidates, create, family_of
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs.preparing import dataset_for

_TEST_SHARE = 0.2
_RANDOM_NOTE = (
    "The split is random, so a voice can be on both sides, and a system can score by knowing voices."
)


@dataclass(frozen=True)
class Fold:
    seed: int
    pool: Pool
    split: Split
    test: list[Recording]
    test_is_given: bool

    def dataset(self, recipe: Recipe) -> Dataset:
        return dataset_for(family_of(recipe, self.pool), self.pool, self.split)

    @property
    def sides(self) -> dict[str, list[Recording]]:
        return {"train": self.split.training, "validation": self.split.held_out, "test": self.test}


def make_folds(
    data: Data, test: Data | None, recipe: Recipe, seeds: range, *, random_split: bool
) -> list[Fold]:
    """The test clips are those given, or the corpus's own test list, or a fifth drawn anew for each seed."""
    corpus = select(read_corpus(data, recipe.columns, recipe.renamed_columns), recipe)
    listed = [clip for clip in corpus.clips if clip.split == "test"]
    given = _test_corpus(test, corpus, recipe) if test else replace(corpus, clips=listed)
    pool = load_pool(replace(corpus, clips=[clip for clip in corpus.clips if clip.split != "test"]), recipe)
    pool = create(candidates(recipe)[-1], recipe).segmented(pool)
    fixed, skipped = decode(given.clips, SAMPLE_RATE) if given.clips else ([], [])
    report_skipped(skipped)
    if given.clips and not fixed:
        raise DataError("None of the test clips could be read. Paths in a table are relative to the table.")
    notes = [
        *pool.notes,
        *overlaps(pool.recordings, fixed, "test"),
        *([_RANDOM_NOTE] if random_split else []),
    ]
    if fixed and not any(item.clip.group for item in fixed):
        notes.append("The test clips name no speaker, so a voice may be on both sides of the split.")
    notes += [f"Unusable test clips were skipped: {len(skipped)}."] if skipped else []
    folds = []
    for seed in seeds:
        rest, tests, own_notes = pool.recordings, fixed, []
        if not fixed:
            drawn = split_recordings(rest, _TEST_SHARE, seed, by_speaker=not random_split, use_lists=False)
            rest, tests, own_notes = drawn.training, drawn.held_out, drawn.notes
        if not tests:
            raise DataError(
                "There are too few clips to set any aside for the test. Record more of each label."
            )
        split = split_recordings(rest, recipe.held_out, seed, by_speaker=not random_split)
        noted = replace(pool, notes=notes + own_notes)
        folds.append(Fold(seed, noted, replace(split, notes=[]), tests, bool(fixed)))
    return folds


def _test_corpus(test: Data, training: Corpus, recipe: Recipe) -> Corpus:
    """With its labels mapped and spelt as the training data's are."""
    corpus = read_corpus(test, recipe.columns, recipe.renamed_columns)
    if len(corpus.columns) != len(training.columns):
        raise DataError(f"The test data needs the same label columns: {', '.join(training.columns)}.")
    clips = renamed([clip for clip in corpus.clips if clip.split == "test"] or corpus.clips, recipe.label_map)
    known = {value: value for clip in training.clips for value in clip.values}
    clips = renamed(clips if recipe.labels is None else with_others_unknown(clips, recipe.labels), known)
    if unknown := sorted({value for clip in clips for value in clip.values} - known.keys(), key=label_key):
        raise DataError(
            f"The training data has no clips of: {', '.join(unknown[:20])}. Take them out of the test, "
            'for example with label_map = { name = "" } in a recipe.'
        )
    return replace(corpus, clips=clips)
