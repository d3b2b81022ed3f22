"""The systems that can be compared, by name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ehtnn.errors import nearest
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.families.choice import candidates, given_settings
from ehtnn_trainer.recipe import Recipe, parse_settings
from ehtnn_trainer.settings import CLIP_SETTINGS, SEARCH_SETTINGS
from ehtnn_trainer.training.job import fingerprint

if TYPE_CHECKING:
    from ehtnn_trainer.papers.baselines.classical import Classical

_FLAT: dict[str, Any] = {"tree": "flat"} | dict.fromkeys(SEARCH_SETTINGS)
_THESIS = _FLAT | {"nodes": "thesis"}
_FROM_SCRATCH = "from random weights, with no added negatives"


class _Kind(NamedTuple):
    learner: str | None
    """None for a network."""
    settings: Mapping[str, Any]
    description: str


_KINDS = {
    "largest-class": _Kind("largest-class", _FLAT, "always answers with the commonest training label"),
    "default": _Kind(None, {}, f"a tree of small CNNs on a shared trunk, {_FROM_SCRATCH}"),
    "flat": _Kind(None, _FLAT, f"a small CNN with no tree, {_FROM_SCRATCH}"),
    "pretrained": _Kind(None, {"from_scratch": False}, "what `ehtnn train` makes, from pretrained weights"),
    "flat-cnn": _Kind(None, _THESIS, "one of the thesis's CNNs over all labels"),
    "bhtnn-cnn": _Kind(None, _THESIS | {"tree": "binary"}, "a binary Huffman tree of the thesis's CNNs"),
    "ehtnn": _Kind(
        None,
        _THESIS | {"tree": "extensive"},
        "the thesis's own system, an extensive Huffman tree of its CNNs",
    ),
    "head-and-tail": _Kind(
        None, _THESIS | {"tree": "head-and-tail"}, "the thesis's CNNs, one for common labels and one for rare"
    ),
    "flat-svm": _Kind("thesis-svm", _THESIS, "one SVM on the thesis's spectrograms"),
    "bhtnn-svm": _Kind("thesis-svm", _THESIS | {"tree": "binary"}, "a binary Huffman tree of SVMs"),
    "grid-forest": _Kind("forest", _FLAT, "a random forest on statistics of a grid over the spectrogram"),
    "grid-svm": _Kind("svm", _FLAT, "an SVM on statistics of a grid over the spectrogram"),
}
_GRID_READS = frozenset({"features", "resampling", "grid_search"})
_READS = {"forest": _GRID_READS, "svm": _GRID_READS, "thesis-svm": frozenset({"window_seconds", "windows"})}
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
        """Systems are compared on the data alone, so only one that says so starts from pretrained weights."""
        return Recipe().overridden(base.changes() | {"from_scratch": True, **self.settings})

    def reads(self, base: Recipe) -> frozenset[str]:
        """Of the settings that only some systems use."""
        own = (
            _READS.get(self.learner, frozenset()) if self.learner else candidates(self.recipe(base))[-1].reads
        )
        return own | {"nodes", "from_scratch"}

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
            learner, own, _ = _KINDS[kind]
            if learner not in (None, "thesis-svm") and "tree" in settings:
                raise RecipeError(f"{kind} has no tree. Remove that setting.")
            systems[":".join([kind, *pairs])] = learner, {**own, **settings}
    return [System(name, learner, settings) for name, (learner, settings) in systems.items()]


def refuse_unread_settings(systems: Sequence[System], base: Recipe) -> None:
    """Raise `RecipeError` for a system's own setting that it ignores, or a shared one that all ignore."""
    for system in systems:
        if unread := given_settings(Recipe().overridden(system.settings)) - system.reads(base):
            raise RecipeError(f"{min(unread)} has no effect on {system.name}. Remove it.")
    if unread := given_settings(base).difference(*(system.reads(base) for system in systems)):
        raise RecipeError(
            f"{min(unread)} has no effect on any of these systems. Remove it, or add a --system."
        )


def described(systems: Sequence[System]) -> str:
    """A line that says what each kind of system is."""
    kinds = dict.fromkeys(system.name.partition(":")[0] for system in systems)
    return "\n".join(f"{kind}: {_KINDS[kind].description}." for kind in kinds)
