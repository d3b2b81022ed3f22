"""The systems that can be compared, by name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from ehtnn.errors import nearest
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.recipe import Recipe, parse_settings
from ehtnn_trainer.settings import CLIP_SETTINGS, SEARCH_SETTINGS
from ehtnn_trainer.training.job import fingerprint

if TYPE_CHECKING:
    from ehtnn_trainer.papers.baselines.classical import Classical

_FLAT: dict[str, Any] = {"tree": "flat"} | dict.fromkeys(SEARCH_SETTINGS)
_THESIS = _FLAT | {"nodes": "thesis"}
# For each: what trains it (None for a network), and the settings that make it what it is.
_KINDS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "largest-class": ("largest-class", _FLAT),
    "default": (None, {}),
    "flat": (None, _FLAT),
    "pretrained": (None, {"from_scratch": False}),
    "flat-cnn": (None, _THESIS),
    "bhtnn-cnn": (None, _THESIS | {"tree": "binary"}),
    "ehtnn": (None, _THESIS | {"tree": "extensive"}),
    "head-and-tail": (None, _THESIS | {"tree": "head-and-tail"}),
    "flat-svm": ("thesis-svm", _THESIS),
    "bhtnn-svm": ("thesis-svm", _THESIS | {"tree": "binary"}),
    "grid-forest": ("forest", _FLAT),
    "grid-svm": ("svm", _FLAT),
}
NAMES = tuple(_KINDS)
GROUPS = {"all": NAMES, "thesis": NAMES[4:10], "intent-report": NAMES[10:]}
USUAL = ("default", "flat-svm", "bhtnn-svm", "grid-forest", "grid-svm")
_ALWAYS = ("largest-class", "flat")


@dataclass(frozen=True)
class System:
    name: str
    """As the user wrote it, with any settings."""
    learner: str | None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def folder_name(self) -> str:
        kind, _, settings = self.name.partition(":")
        readable = re.sub(r"[^a-z0-9.]+", "-", settings.lower())[:40].strip("-.")
        return f"{kind}-{readable}-{fingerprint(self.name)[:6]}" if settings else kind

    def recipe(self, base: Recipe) -> Recipe:
        """Systems are compared on the data alone, so only one that says so starts from the general trunk."""
        return Recipe().overridden(base.changes() | {"from_scratch": True, **self.settings})

    def classical_learner(self) -> Callable[[Dataset, Recipe], "Classical"]:
        from ehtnn_trainer.papers.baselines.intent_report import FOREST, SVM, fit_intent_report
        from ehtnn_trainer.papers.baselines.largest_class import fit_largest_class
        from ehtnn_trainer.papers.baselines.thesis_svm import fit_thesis_svm

        if self.learner in ("forest", "svm"):
            return partial(fit_intent_report, learner=FOREST if self.learner == "forest" else SVM)
        return fit_thesis_svm if self.learner == "thesis-svm" else fit_largest_class


def choose_systems(wanted: Sequence[str]) -> list[System]:
    """From names such as thesis, ehtnn or grid-forest:features=mfcc:resampling=smote."""
    systems = {}
    for text in (_ALWAYS[0], *(wanted or USUAL), _ALWAYS[1]):
        name, *pairs = (part.strip() for part in re.split(r":(?=\s*[\w-]+\s*=)", text))
        name, settings = name.lower(), parse_settings(pairs)
        if name not in (*NAMES, *GROUPS):
            raise RecipeError(f"There is no system {name!r}. {nearest(name, [*NAMES, *GROUPS])}")
        if shared := [key for key in settings if key in (*CLIP_SETTINGS, "held_out", "seed")]:
            raise RecipeError(
                f"{shared[0]} must be the same for every system. Set it for the whole comparison."
            )
        for kind in GROUPS.get(name, [name]):
            learner, own = _KINDS[kind]
            if learner not in (None, "thesis-svm") and "tree" in settings:
                raise RecipeError(f"{kind} has no tree. Remove that setting.")
            systems[":".join([kind, *pairs])] = learner, own | settings
    return [System(name, learner, settings) for name, (learner, settings) in systems.items()]
