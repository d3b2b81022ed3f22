"""The one place where a family of model is chosen."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from ehtnn.errors import EhtnnError
from ehtnn_trainer.data.dataset import Pool
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.families.encoder import EncoderProbes
from ehtnn_trainer.families.phrases import Phrases
from ehtnn_trainer.families.small_cnn import SmallCnn
from ehtnn_trainer.families.sounds import Sounds
from ehtnn_trainer.families.thesis.family import ThesisCnns
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.settings import TrainingSettings, names_of

BY_DATA: Sequence[type[Family]] = (Sounds, Phrases, SmallCnn)
"""In order of preference. The last suits any data, and reads the most settings."""
_BY_REQUEST: Sequence[type[Family]] = (EncoderProbes, ThesisCnns)
FAMILIES = {family.name: family for family in [*BY_DATA, *_BY_REQUEST]}
OPTIONAL = {*names_of(TrainingSettings), "nodes", "window_seconds", "focus_seconds", "windows", "network"} - {
    "seed",
    "family",
    "label_mix",
}
"""The settings that only some families read. "network" stands for the user's own layers."""


def candidates(recipe: Recipe, *, own_network: bool = False) -> list[type[Family]]:
    """The families that these settings leave, best first. The data decides among them."""
    if recipe.nodes == "thesis":
        return [ThesisCnns]
    if recipe.encoder:
        return [EncoderProbes]
    if recipe.family or recipe.trunk:
        return [FAMILIES[recipe.family or Phrases.name]]
    given = given_settings(recipe, own_network=own_network)
    return [*(family for family in BY_DATA[:-1] if given <= family.reads), BY_DATA[-1]]


def family_of(recipe: Recipe, pool: Pool, *, own_network: bool = False) -> Family:
    """The first candidate that suits the decoded clips."""
    *preferred, last = (
        create(family, recipe, own_network=own_network)
        for family in candidates(recipe, own_network=own_network)
    )
    return next((family for family in preferred if family.suits(pool)), last)


def create(family: type[Family], recipe: Recipe, *, own_network: bool = False) -> Family:
    """It sees the default of any setting that it does not read, as a comparison's shared recipe may have."""
    unread = {name: getattr(Recipe(), name) for name in OPTIONAL - family.reads - {"network"}}
    return family(replace(recipe, **unread).resolved(), own_network=own_network)


def check_any(families: Sequence[type[Family]], recipe: Recipe) -> None:
    """Before the data is decoded: raise the last family's `EhtnnError` if none of them is able to train."""
    for family in families[:-1]:
        with suppress(EhtnnError):
            return create(family, recipe).check()
    return create(families[-1], recipe).check()


def given_settings(recipe: Recipe, *, own_network: bool = False) -> set[str]:
    """Those of `OPTIONAL` that the user has set."""
    return OPTIONAL & {*recipe.changes(), *["network"] * own_network}


def refuse_unread(given: Collection[str], family: type[Family]) -> None:
    """Raise `RecipeError` for a setting that would have no effect on this family."""
    for name in sorted(set(given) - family.reads):
        readers = [other.description for other in FAMILIES.values() if name in other.reads]
        what = "A network of your own" if name == "network" else name
        raise RecipeError(
            f"{what} has no effect on this run, which trains "
            f"{family.description}. It is for {' or '.join(readers) or _COMPARED}. Remove it."
        )


_COMPARED = "the grid-forest and grid-svm systems of `ehtnn compare`"
