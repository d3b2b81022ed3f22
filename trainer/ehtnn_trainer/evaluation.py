"""Scoring a model on labelled data, end to end through the runtime. It needs no Keras."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from ehtnn import UNKNOWN, AudioError, Model
from ehtnn.files import FilePath, read_audio
from ehtnn.router import Prediction, joined_label
from ehtnn.scores import Scores, largest_class_baseline, score
from ehtnn.terminal import table
from ehtnn.tree import SILENCE
from ehtnn_exporter.progress import progress
from ehtnn_trainer.corpora import label_key, read_corpus
from ehtnn_trainer.dataset import report_skipped
from ehtnn_trainer.errors import DataError


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    baseline: Scores
    """For always answering with the largest class."""
    notes: Sequence[str] = ()
    skipped: Sequence[str] = ()

    @staticmethod
    def of(
        truth: Sequence[str],
        heard: Sequence[Prediction],
        notes: Sequence[str] = (),
        skipped: Sequence[str] = (),
    ) -> "Evaluation":
        return Evaluation(score(truth, heard), largest_class_baseline(truth), notes, skipped)

    def __str__(self) -> str:
        both = (self.scores, self.baseline)
        summary = [
            ["", "model", "largest class"],
            ["accuracy", *(f"{item.accuracy:.1%}" for item in both)],
            ["macro recall", *(f"{item.macro_recall:.1%}" for item in both)],
            ["macro F1", *(f"{item.macro_f1:.1%}" for item in both)],
            [
                f"worst class ({self.scores.worst_class})",
                *(f"{item.worst_class_recall:.1%}" for item in both),
            ],
        ]
        classes = [["label", "clips", "recall", "precision"]] + [
            [label, str(item.clips), f"{item.recall:.1%}", f"{item.precision:.1%}"]
            for label, item in self.scores.classes.items()
        ]
        return f"{table(classes)}\n\n{table(summary)}"


def evaluate(model: Model, data: FilePath | Sequence[FilePath]) -> Evaluation:
    """Score every clip, or only the test list of a corpus that has one."""
    corpus = read_corpus(data)
    notes = list(corpus.notes)
    clips = [clip for clip in corpus.clips if clip.split == "test"] or corpus.clips
    if len(clips) < len(corpus.clips):
        notes.append("Only the clips on the corpus's test list were scored.")
    spelt = _model_labels(model, {clip.label for clip in clips}, notes)
    whole_file = lru_cache(1)(read_audio)  # Spans of one file usually follow each other.
    truth, heard, skipped = [], [], []
    for clip in progress(clips, "Evaluating", unit="clip"):
        try:
            samples = clip.cut(whole_file(clip.file, model.sample_rate), model.sample_rate)
        except AudioError as error:
            skipped.append(str(error))
        else:
            truth.append(spelt[clip.label])
            heard.append(model.classify(samples, sample_rate=model.sample_rate))
    report_skipped(skipped)
    if not truth:
        raise DataError("None of the clips could be read. Paths in a table are relative to the table.")
    if skipped:
        notes.append(f"Unreadable clips are left out of the scores: {len(skipped)}.")
    return Evaluation.of(truth, heard, notes, skipped)


def _model_labels(model: Model, labels: set[str], notes: list[str]) -> dict[str, str]:
    """The model's name for each of the data's labels."""
    columns = [tree.root.labels for tree in model.manifest.trees.values()]
    known = {label_key(label): label for label in (SILENCE, *map(joined_label, product(*columns)))}
    strangers = sorted(label for label in labels if label_key(label) not in known)
    if strangers and (UNKNOWN not in known or len(strangers) == len(labels)):
        raise DataError(
            f"The model has no label for: {', '.join(strangers[:20])}. "
            f"It knows: {', '.join(model.labels[:40])}. Choose another with --model, or take those clips out."
        )
    if strangers:
        notes.append(f"These labels are not the model's, so they count as {UNKNOWN}: {', '.join(strangers)}.")
    return {label: known.get(label_key(label), UNKNOWN) for label in labels}
