"""The flat form in which users give settings: as arguments, in a TOML file, or as KEY=VALUE."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ehtnn.audio.files import FilePath
from ehtnn.errors import nearest
from ehtnn.settings_file import read_settings
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import (
    DataSettings,
    DetectionSettings,
    Settings,
    TrainingSettings,
    TreeSettings,
    names_of,
)


@dataclass(frozen=True, kw_only=True)
class Recipe(DetectionSettings, TrainingSettings, TreeSettings, DataSettings):
    """Every setting, as a keyword argument. `ehtnn_trainer.settings` declares and explains each.

    Raises `RecipeError` for a value of the wrong type or out of range.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder == "trunk":
            raise RecipeError('encoder is for Whisper. For nodes on the trunk, set family = "phrases".')
        if self.encoder and self.teacher:
            raise RecipeError(
                "An encoder is the model's trunk, and a teacher trains a small model. Give only one."
            )

    def overridden(self, settings: Mapping[str, Any]) -> "Recipe":
        """With these settings in place of its own, except those that are None."""
        known = names_of(Recipe)
        for key in settings:
            if key not in known:
                raise RecipeError(f"there is no setting {key!r}. {nearest(key, known)}")
        return replace(self, **{name: value for name, value in settings.items() if value is not None})

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        defaults = asdict(Recipe())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def resolved(self) -> Settings:
        """In four groups, each of which goes only to the code that uses it."""

        def group(kind: Any) -> Any:
            return kind(**{name: getattr(self, name) for name in names_of(kind)})

        return Settings(*map(group, (DataSettings, TreeSettings, TrainingSettings, DetectionSettings)))


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """From text such as alpha=1.5. A value is TOML, or else plain text."""
    settings = {}
    for pair in pairs:
        key, _, text = (part.strip() for part in pair.partition("="))
        if not key or not text:
            raise RecipeError(f"{pair!r} is not a setting and its value, such as alpha=1.5.")
        try:
            settings[key.replace("-", "_")] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            settings[key.replace("-", "_")] = text
    return settings


def read_recipe(path: FilePath) -> Recipe:
    """From a TOML file. Raises `RecipeError`, naming the file, if it is unreadable or a setting is wrong."""
    try:
        return Recipe().overridden(tomllib.loads(read_settings(Path(path))))
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"{path} is not TOML in UTF-8: {error}.") from error
    except RecipeError as error:
        raise RecipeError(f"{path}: {error}") from error
