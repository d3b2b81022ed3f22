"""What a user should know of a model that has just been trained, and what to try next."""

from collections.abc import Mapping
from typing import Any

from ehtnn.bundle.manifest import Manifest
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.evaluation.clips import Evaluation

_GOOD_RECALL, _ENOUGH_CLIPS = 0.9, 30


def advice(manifest: Manifest, dataset: Dataset, held_out: Evaluation | None) -> list[str]:
    notes = _threshold_notes(manifest.provenance.get("thresholds"), dataset.split.by_speaker)
    if held_out and held_out.scores.accuracy <= held_out.baseline.accuracy:
        notes.append(
            "This model is no more accurate than always guessing the largest class. Do not rely on it."
        )
    return notes + _suggestions(dataset, manifest.provenance["recipe"], held_out)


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
