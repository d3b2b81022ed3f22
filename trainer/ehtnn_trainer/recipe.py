"""Training settings, from arguments or from a TOML file. Every one has a default that suits most data."""

import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ehtnn.audio.files import FilePath
from ehtnn.bundle.manifest_json import MAX_DEPTH
from ehtnn.errors import nearest
from ehtnn.settings_file import read_settings
from ehtnn.tree import Nested
from ehtnn_trainer.encoders.checkpoint import LOCAL_FOLDER, known_encoder
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.trees.own import check_shape

TREE_KINDS = ("extensive", "binary", "head-and-tail", "flat", "search")
DATA_SETTINGS = (
    "columns",
    "path_column",
    "speaker_column",
    "labels",
    "label_map",
    "first_rows",
    "max_clips_a_speaker",
    "min_clips",
    "min_speakers",
)
SEARCH_SETTINGS = ("objective", "max_height", "max_children", "confusion")
CHOICES = {
    "objective": ("latency", "entropy", "gini", "confusion"),
    "nodes": ("shared", "thesis"),
    "mode": ("events", "utterances"),
    "windows": ("speech", "first"),
    "column_mode": ("separate", "joined", "cut"),
    "features": ("mel", "mfcc"),
    "resampling": ("none", "over", "under", "smote"),
}
_RANGES: dict[str, tuple[type, float, float]] = {
    "alpha": (float, 0, 1e6),
    "head": (int, 1, 1_000),
    "max_height": (int, 1, MAX_DEPTH),
    "max_children": (int, 2, 1_000),
    "seed": (int, 0, 2**32 - 1),
    "steps": (int, 1, 10_000_000),
    "epochs": (int, 1, 10_000),
    "update_share": (float, 0.001, 1),
    "batch_size": (int, 2, 4_096),
    "learning_rate": (float, 1e-6, 1),
    "augmentation": (float, 0, 2),
    "width": (float, 0.25, 8),
    "held_out": (float, 0.01, 0.5),
    "window_seconds": (float, 0.25, 10),
    "focus_seconds": (float, 0.25, 10),
    "min_confidence": (float, 0, 1),
    "false_accepts_an_hour": (float, 0.01, 1_000),
    "encoder_layers": (int, 1, 64),
    "min_speech_seconds": (float, 0, 60),
    "top": (int, 0, 1_000),
    "first_rows": (int, 1, 10**9),
    "min_clips": (int, 1, 10**9),
    "min_speakers": (int, 1, 10**9),
    "max_clips_a_speaker": (int, 1, 10**9),
}
_MAX_COLUMNS = 16
_PRIVATE = ("confusion", "keep", "drop")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/recipes.md explains each setting. Those left at None are chosen from the data."""

    tree: str | Sequence[Nested] = "extensive"
    alpha: float = 0.5
    head: int = 5
    objective: str | None = None
    max_height: int | None = None
    max_children: int | None = None
    confusion: str | None = None

    nodes: str = "shared"
    from_scratch: bool = False
    encoder: str | None = None
    teacher: str | None = None
    encoder_layers: int | None = None
    mixed_precision: bool = False
    seed: int = 0
    steps: int | None = None
    epochs: int = 40
    update_share: float = 0.18
    batch_size: int | None = None
    learning_rate: float | None = None
    augmentation: float = 1.0
    width: float = 1.0
    held_out: float = 0.1
    label_mix: Mapping[str, float] | str = field(default_factory=dict)

    mode: str | None = None
    window_seconds: float | None = None
    focus_seconds: float | None = None
    windows: str | None = None
    min_confidence: float | None = None
    false_accepts_an_hour: float = 1.0
    min_speech_seconds: float = 0.0
    top: int = 0

    columns: Sequence[str] | None = None
    path_column: str | None = None
    speaker_column: str | None = None
    column_mode: str = "separate"
    labels: Sequence[str] | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    first_rows: int | None = None
    max_clips_a_speaker: int | None = None
    min_clips: int = 1
    min_speakers: int = 1
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    drop: Mapping[str, Sequence[str]] = field(default_factory=dict)

    features: str = "mel"
    resampling: str = "none"
    grid_search: bool = True

    def __post_init__(self) -> None:
        for name, (kind, low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (type(value) in (kind, int) and low <= value <= high):
                wanted = "a whole number" if kind is int else "a number"
                raise RecipeError(f"{name} is {value!r}. Give {wanted} from {low:,.10g} to {high:,.10g}.")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (*choices, None):
                raise RecipeError(f"{name} is {value!r}. {nearest(str(value), choices)}")
        for name, (is_right, wanted) in _SHAPES.items():
            if (value := getattr(self, name)) is not None and not is_right(value):
                raise RecipeError(f"{name} must be {wanted}.")
        if self.encoder and self.teacher:
            raise RecipeError(
                "An encoder is the model's trunk, and a teacher trains a small model. Give only one."
            )
        if not isinstance(self.tree, str):
            check_shape(self.tree)
        elif self.tree not in TREE_KINDS:
            raise RecipeError(
                f"tree is {self.tree!r}. {nearest(self.tree, TREE_KINDS)} A JSON file also serves."
            )

    def overridden(self, settings: Mapping[str, Any]) -> "Recipe":
        """With these settings in place of its own, except those that are None."""
        known = [item.name for item in fields(self)]
        for key in settings:
            if key not in known:
                raise RecipeError(f"there is no setting {key!r}. {nearest(key, known)}")
        return replace(self, **{name: value for name, value in settings.items() if value is not None})

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        defaults = asdict(Recipe())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def public_changes(self) -> dict[str, Any]:
        """For a bundle, which names no path and no person."""
        public = {name: value for name, value in self.changes().items() if name not in _PRIVATE}
        folders = [
            name for name in ("encoder", "teacher") if public.get(name) and not known_encoder(public[name])
        ]
        return public | dict.fromkeys(folders, LOCAL_FOLDER)

    @property
    def renamed_columns(self) -> dict[str, str]:
        return {
            name: role
            for name, role in ((self.path_column, "path"), (self.speaker_column, "speaker"))
            if name
        }

    @property
    def has_encoder(self) -> bool:
        return bool(self.encoder) and self.nodes == "shared"


def _is_texts(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and all(isinstance(item, str) for item in value)


def _is_columns(value: Any) -> bool:
    names = {name.strip().casefold() for name in value} - {""} if _is_texts(value) else set()
    return bool(names) and len(names) == len(value) <= _MAX_COLUMNS


def _is_weight(value: Any) -> bool:
    return type(value) in (int, float) and 1e-6 <= value <= 1e6


def _table_of(is_right: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, Mapping) and all(map(is_right, value.values()))


_SWITCH = (lambda value: isinstance(value, bool)), "true or false"
_COLUMN = (lambda value: isinstance(value, str)), "a column's name, as text"
_ENCODER = (
    (lambda value: isinstance(value, str)),
    'a name such as "whisper-tiny", or a folder',
)
_ROW_FILTER = _table_of(_is_texts), 'lists of text by column, such as { age = ["teens", "twenties"] }'
_SHAPES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "confusion": (lambda value: isinstance(value, str), "the path of a model, as text"),
    "columns": (_is_columns, f'a list of 1 to {_MAX_COLUMNS} different names, such as ["action", "object"]'),
    "labels": (_is_texts, 'a list of text, such as ["on", "off"]'),
    "label_map": (_table_of(lambda new: isinstance(new, str)), 'new labels by old, such as { yeah = "yes" }'),
    "label_mix": (
        lambda value: value == "corpus" or _table_of(_is_weight)(value),
        '"corpus", or weights above zero by label, such as { yes = 2, no = 1 }',
    ),
    "keep": _ROW_FILTER,
    "drop": _ROW_FILTER,
    "grid_search": _SWITCH,
    "from_scratch": _SWITCH,
    "mixed_precision": _SWITCH,
    "path_column": _COLUMN,
    "speaker_column": _COLUMN,
    "encoder": _ENCODER,
    "teacher": _ENCODER,
}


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
    try:
        return Recipe().overridden(tomllib.loads(read_settings(Path(path))))
    except OSError as error:
        raise RecipeError(f"{path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"{path} is not TOML in UTF-8: {error}.") from error
    except RecipeError as error:
        raise RecipeError(f"{path}: {error}") from error
