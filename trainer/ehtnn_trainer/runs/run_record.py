"""What a run was trained from. An update needs it; it names paths, so it stays out of the bundle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ehtnn.errors import DataError
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.recipe import Recipe


@dataclass(frozen=True)
class RunRecord:
    FILE_NAME: ClassVar[str] = "run.json"

    sources: Sources
    recipe: Recipe
    held_out: Mapping[bytes, bool]
    """For each clip's digest, whether it was held out."""

    @staticmethod
    def of(sources: Sources, recipe: Recipe, dataset: Dataset) -> "RunRecord":
        sides = {item.digest: True for item in dataset.split.held_out}
        sides |= {item.digest: False for item in dataset.split.training}
        return RunRecord(sources, recipe, sides)

    def to_json(self) -> str:
        sides = {digest.hex(): held for digest, held in self.held_out.items()}
        sources = {
            kind: [str(path.resolve()) for path in paths] for kind, paths in vars(self.sources).items()
        }
        return json.dumps({"sources": sources, "recipe": self.recipe.changes(), "held_out": sides})

    @staticmethod
    def read(folder: Path) -> "RunRecord":
        path = folder / RunRecord.FILE_NAME
        try:
            stored = json.loads(path.read_bytes())
            sides = {bytes.fromhex(digest): held for digest, held in stored["held_out"].items()}
            return RunRecord(Sources.of(**stored["sources"]), Recipe().overridden(stored["recipe"]), sides)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path} is missing or damaged. Give the run's own folder, not its model, or train anew."
            ) from error
