"""What a run was trained from. An update needs it; it names paths, so it stays out of the bundle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ehtnn.bundle.atomic import RECORD_NAME
from ehtnn.errors import DataError
from ehtnn.writing import write_text
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.recipe import Recipe


@dataclass(frozen=True)
class RunRecord:
    sources: Sources
    recipe: Recipe
    family: str | None
    """A `Family.name`. A run of format 1 has none, and its recipe tells."""
    held_out: Mapping[bytes, bool]
    """For each clip's digest, whether it was held out."""
    predicted: Mapping[bytes, str] = field(default_factory=dict)
    """If the model was refitted, what it predicted for each held-out clip before it had learnt them."""

    @staticmethod
    def of(sources: Sources, recipe: Recipe, family: str, dataset: Dataset) -> "RunRecord":
        sides = {item.digest: True for item in dataset.split.held_out}
        own = dataset.split.training[: len(dataset.split.training) - dataset.added]
        sides |= {item.digest: False for item in own}
        return RunRecord(sources, recipe, family, sides)

    def write(self, folder: Path) -> None:
        stored = {
            "sources": {
                kind: [str(path.resolve()) for path in paths] for kind, paths in vars(self.sources).items()
            },
            "recipe": self.recipe.changes(),
            "family": self.family,
            "held_out": {digest.hex(): held for digest, held in self.held_out.items()},
            "predicted": {digest.hex(): label for digest, label in self.predicted.items()},
        }
        write_text(folder / RECORD_NAME, json.dumps(stored))

    @staticmethod
    def read(folder: Path) -> "RunRecord":
        """From a run's `float` folder. Raises `DataError` if it is not there, or damaged."""
        path = folder / RECORD_NAME
        try:
            stored = json.loads(path.read_bytes())
            return RunRecord(
                Sources.of(**stored["sources"]),
                Recipe().overridden(stored["recipe"]),
                str(stored["family"]) if "family" in stored else None,
                {bytes.fromhex(digest): held for digest, held in stored["held_out"].items()},
                {bytes.fromhex(digest): label for digest, label in stored.get("predicted", {}).items()},
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path} is missing or damaged. Give the run's own folder, not its model, or train anew."
            ) from error
