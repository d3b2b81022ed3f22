"""What one system scored under one seed, and its files."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ehtnn.corpora import Clip
from ehtnn.errors import DataError
from ehtnn.inference.router import Prediction
from ehtnn.tree import Node
from ehtnn.writing import write_text
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.evaluation.outcomes import Outcome
from ehtnn_trainer.trees.user_tree import as_nested

RESULT_FILE = "result.json"
_FORMULA = re.compile(r"(?!-\d+\Z)[=+\-@\t\r]")


@dataclass(frozen=True)
class Trial:
    outcomes: Sequence[Outcome]
    roots: Mapping[str, Node]
    counts: Mapping[str, Mapping[str, int]]
    """Training clips by column and label."""
    size_bytes: int
    latency_seconds: float
    training_seconds: float
    provenance: Mapping[str, Any]
    """A network's own; or for another system, the settings that its search chose."""

    @cached_property
    def evaluation(self) -> Evaluation:
        return Evaluation.of(self.outcomes, self.roots.values())

    def save(self, folder: Path) -> None:
        """The result comes last, since it marks the trial as done."""
        rows = [
            [*clip_cells(o.clip), o.clip.label, o.prediction.label, round(o.prediction.confidence, 4)]
            for o in self.outcomes
        ]
        write_csv(folder / "predictions.csv", [[*CLIP_HEADER, "label", "predicted", "confidence"], *rows])
        stored = {
            **{name: getattr(self, name) for name in _PLAIN},
            "trees": {
                column: [root.name.removesuffix("0"), as_nested(root)] for column, root in self.roots.items()
            },
            "clips": [[*item.prediction[:4], item.choices] for item in self.outcomes],
        }
        write_text(folder / RESULT_FILE, json.dumps(stored))

    @staticmethod
    def load(folder: Path, clips: Sequence[Clip]) -> "Trial":
        try:
            stored = json.loads((folder / RESULT_FILE).read_bytes())
            outcomes = [
                Outcome(clip, Prediction(*fields), {node: tuple(pair) for node, pair in choices.items()})
                for clip, (*fields, choices) in zip(clips, stored["clips"], strict=True)
            ]
            roots = {
                name: Node.from_nested(nested, prefix) for name, (prefix, nested) in stored["trees"].items()
            }
            return Trial(outcomes, roots, **{name: stored[name] for name in _PLAIN})
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(
                f"{folder / RESULT_FILE} is damaged. Delete it, and run the command again."
            ) from error


_PLAIN = ("counts", "size_bytes", "latency_seconds", "training_seconds", "provenance")
CLIP_HEADER = ("path", "start", "end", "speaker")


def clip_cells(clip: Clip) -> list[object]:
    return [str(clip.file.absolute()), *(clip.span or ("", "")), clip.group or ""]


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    write_text(path, text.getvalue())
