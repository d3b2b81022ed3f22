"""The clips to score a model on, with their labels spelt as the model's are."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from ehtnn import UNKNOWN, AudioError, Model
from ehtnn.audio.samples import Floats
from ehtnn.corpora import Clip, Data, read_corpus
from ehtnn.corpora.clip_audio import read_samples
from ehtnn.errors import DataError
from ehtnn.inference.router import joined_label
from ehtnn.text import label_key
from ehtnn.tree import SILENCE
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import report_skipped
from ehtnn_trainer.data.selection import renamed
from ehtnn_trainer.recipe import Recipe


class Readable:
    """The clips to score a model on, with their samples: all, or the test list of a corpus that has one.

    A table is read with the label columns and the label map that the model was trained with.
    """

    def __init__(self, model: Model, data: Data, columns: Sequence[str] | None, **names: str | None) -> None:
        trained_by = model.manifest.provenance.get("recipe")
        trained_by = trained_by if isinstance(trained_by, dict) else {}
        recipe = Recipe(
            columns=columns or trained_by.get("columns"), label_map=trained_by.get("label_map") or {}
        )
        recipe = recipe.overridden({"path_column": trained_by.get("path_column")}).overridden(names)
        corpus = read_corpus(data, recipe.columns, recipe.renamed_columns).test_list()
        self.notes = list(corpus.notes)
        self.skipped: list[str] = []
        self.clips = _as_model_spells(model, renamed(corpus.clips, recipe.label_map), self.notes)
        self._rate = model.sample_rate

    def __iter__(self) -> Iterator[tuple[Clip, Floats]]:
        results = read_samples(self.clips, self._rate)
        for clip, samples in progress(results, "Evaluating", total=len(self.clips), unit="clip"):
            if isinstance(samples, AudioError):
                self.skipped.append(str(samples))
            else:
                yield clip, samples
        report_skipped(self.skipped)
        if len(self.skipped) == len(self.clips):
            raise DataError("None of the clips could be read. Paths in a table are relative to the table.")
        if self.skipped:
            self.notes.append(f"Unreadable clips are left out of the scores: {len(self.skipped)}.")


def _as_model_spells(model: Model, clips: Sequence[Clip], notes: list[str]) -> list[Clip]:
    """Values in several columns that the model lacks stay as they are, and so count as mistakes."""
    roots = [tree.root for tree in model.manifest.trees.values()]
    width = max((len(clip.values) for clip in clips), default=1)
    if width > 1 and len(roots) not in (1, width):
        raise DataError(
            f"The data has {width} label columns. The model's are: {', '.join(model.manifest.trees)}."
        )
    combinations = product(*(root.labels for root in roots)) if width == 1 or len(roots) == 1 else ()
    known = {
        label_key(joined_label(values)): values for values in ((SILENCE,), *islice(combinations, 100_000))
    }
    spelt = {label_key(label): label for label in model.labels}
    labels = {clip.label for clip in clips if not clip.parts}
    unknown = sorted(
        label for label in labels if label_key(label) not in known.keys() | spelt.keys() & {UNKNOWN}
    )
    if unknown and (UNKNOWN not in spelt or len(unknown) == len(labels)):
        raise DataError(
            f"The model has no label for: {', '.join(unknown[:20])}. "
            f"It knows: {', '.join(model.labels[:40])}. Choose another with --model, or take those clips out."
        )
    if unknown:
        notes.append(f"These labels are not the model's, so they count as {UNKNOWN}: {', '.join(unknown)}.")

    def values(clip: Clip) -> Sequence[str]:
        fallback = [spelt.get(label_key(value), value) for value in clip.parts] or [UNKNOWN]
        return known.get(label_key(clip.label), fallback)

    return [clip.relabelled(values(clip)) for clip in clips]
