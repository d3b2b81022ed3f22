"""The four groups of settings that a `Recipe` resolves into. Each setting is declared with its rule.

A setting that is None is chosen from the data, or by the family of model.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike, fspath
from os.path import abspath
from typing import Any, NamedTuple

import numpy as np

from ehtnn.bundle.manifest_json import MAX_DEPTH
from ehtnn.errors import nearest
from ehtnn.tree import Nested
from ehtnn_trainer.errors import RecipeError

TREE_KINDS = ("extensive", "binary", "head-and-tail", "flat", "search")
TREE_EXAMPLE = '["yes", ["no", "stop"]]'
OBJECTIVES = ("latency", "entropy", "gini", "confusion")
NODE_KINDS = ("shared", "thesis")
SEARCH_SETTINGS = ("objective", "max_height", "max_children", "confusion")
_MAX_COLUMNS = 16
_MAX_COUNT = 10**9

Rule = Callable[[str, Any], Any]
"""From a setting's name and value to the value in plain Python types. It raises `RecipeError`."""


def _setting(rule: Rule, default: Any = None) -> Any:
    if default == {}:
        return field(default_factory=dict, metadata={"rule": rule, "optional": False})
    return field(default=default, metadata={"rule": rule, "optional": default is None})


def _is_number(value: Any, low: float, high: float, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]


def _number(low: float, high: float, *, whole: bool = False) -> Rule:
    def rule(name: str, value: Any) -> float:
        if not _is_number(value, low, high, Integral if whole else Real):
            wanted = "a whole number" if whole else "a number"
            raise RecipeError(f"{name} is {value!r}. Give {wanted} from {low:,.10g} to {high:,.10g}.")
        return int(value) if isinstance(value, Integral) else float(value)

    return rule


def _whole(low: int, high: int) -> Rule:
    return _number(low, high, whole=True)


def _one_of(*choices: str) -> Rule:
    def rule(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise RecipeError(f"{name} is {value!r}. {nearest(str(value), choices)}")
        return str(value)

    return rule


def _shaped(is_right: Callable[[Any], bool], wanted: str) -> Rule:
    def rule(name: str, value: Any) -> Any:
        if not is_right(value := _plain(value)):
            raise RecipeError(f"{name} must be {wanted}.")
        return value

    return rule


def _plain(value: Any, depth: int = 2) -> Any:
    """NumPy's scalars, paths, tuples and other mappings, as the types that JSON gives back."""
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if isinstance(value, PathLike):
        return fspath(value)
    if depth and isinstance(value, Mapping):
        return {_plain(key, 0): _plain(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, (list, tuple)):
        return [_plain(item, depth - 1) for item in value]
    return value


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_columns(value: Any) -> bool:
    names = {name.strip().casefold() for name in value} - {""} if _is_texts(value) else set()
    return bool(names) and len(names) == len(value) <= _MAX_COLUMNS


def _table_of(is_right: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: (
        isinstance(value, dict) and all(_is_text(key) and is_right(item) for key, item in value.items())
    )


def nested_tree(nested: Any, depth: int = 1) -> list[Nested]:
    """A user's tree as nested lists of labels. Raises `RecipeError` if it has another shape."""
    if not isinstance(nested, (list, tuple)) or len(nested) < 2:
        raise RecipeError(
            f"The tree holds {ascii(nested)[:60]}. Each node is a list of two or more nodes "
            f"or quoted labels, such as {TREE_EXAMPLE}."
        )
    if depth > MAX_DEPTH:
        raise RecipeError(f"The tree is over {MAX_DEPTH} nodes deep. Flatten it.")
    return [str(child) if _is_text(child) else nested_tree(child, depth + 1) for child in nested]


def _tree(name: str, value: Any) -> str | list[Nested]:
    if not _is_text(value):
        return nested_tree(value)
    if value not in TREE_KINDS:
        raise RecipeError(f"{name} is {value!r}. {nearest(value, TREE_KINDS)} A JSON file also serves.")
    return str(value)


def _folder(name: str, value: Any) -> str:
    """Absolute, so that an update finds it from any folder."""
    return abspath(_shaped(lambda text: _is_text(text) and bool(text), "a folder, as text")(name, value))


_SWITCH = _shaped(lambda value: isinstance(value, bool), "true or false")
_COLUMN = _shaped(_is_text, "a column's name, as text")
_COLUMNS = _shaped(
    _is_columns, f'a list of 1 to {_MAX_COLUMNS} different names, such as ["action", "object"]'
)
_ENCODER = _shaped(_is_text, 'a name such as "whisper-tiny", or a folder')
_LABELS = _shaped(_is_texts, 'a list of text, such as ["on", "off"]')
_LABEL_MAP = _shaped(_table_of(_is_text), 'new labels by old, such as { yeah = "yes" }')
_LABEL_MIX = _shaped(
    lambda value: value == "corpus" or _table_of(lambda weight: _is_number(weight, 1e-6, 1e6))(value),
    '"corpus", or weights above zero by label, such as { yes = 2, no = 1 }',
)
_ROW_FILTER = _shaped(
    _table_of(_is_texts), 'lists of text by column, such as { age = ["teens", "twenties"] }'
)


@dataclass(frozen=True, kw_only=True)
class _Validated:
    def __post_init__(self) -> None:
        for item in fields(self):
            value = getattr(self, item.name)
            if value is not None or not item.metadata["optional"]:
                object.__setattr__(self, item.name, item.metadata["rule"](item.name, value))


@dataclass(frozen=True, kw_only=True)
class DataSettings(_Validated):
    """Which clips are used, under which labels, and how many are held out."""

    columns: Sequence[str] | None = _setting(_COLUMNS)
    """A table's label columns."""
    column_mode: str = _setting(_one_of("separate", "joined", "cut"), "separate")
    """For several columns: a tree each, one tree of their combinations, or a tree each on its own segment."""
    path_column: str | None = _setting(_COLUMN)
    """A table's own name for its column of files."""
    speaker_column: str | None = _setting(_COLUMN)
    """A table's own name for its column of speakers."""
    label_map: Mapping[str, str] = _setting(_LABEL_MAP, {})
    """New labels by old. "" leaves a label out, and the key "*" stands for every other label."""
    first_rows: int | None = _setting(_whole(1, _MAX_COUNT))
    """Use only so many of the first labelled clips."""
    max_clips_a_speaker: int | None = _setting(_whole(1, _MAX_COUNT))
    """Use only so many of a speaker's clips of each label."""
    min_clips: int = _setting(_whole(1, _MAX_COUNT), 1)
    """A label with fewer clips is left out."""
    min_speakers: int = _setting(_whole(1, _MAX_COUNT), 1)
    """A label with fewer speakers is left out."""
    labels: Sequence[str] | None = _setting(_LABELS)
    """The labels to keep. The others become `_unknown_`."""
    keep: Mapping[str, Sequence[str]] = _setting(_ROW_FILTER, {})
    """By column, the values of the rows to train on. Held-out rows are not filtered."""
    drop: Mapping[str, Sequence[str]] = _setting(_ROW_FILTER, {})
    """By column, the values of the rows not to train on."""
    held_out: float = _setting(_number(0.01, 0.5), 0.1)
    """The share of each label that is held out for scoring and calibration."""
    refit: bool | None = _setting(_SWITCH)
    """After scoring, train again with the held-out clips too. By default, if speakers or clips are few."""

    @property
    def renamed_columns(self) -> dict[str, str]:
        """The role, "path" or "speaker", of each column that has a name of its own."""
        named = ((self.path_column, "path"), (self.speaker_column, "speaker"))
        return {name: role for name, role in named if name}


@dataclass(frozen=True, kw_only=True)
class TreeSettings(_Validated):
    """How the labels are arranged into a tree."""

    tree: str | Sequence[Nested] = _setting(_tree, "extensive")
    """One of `TREE_KINDS`, or nested lists of labels."""
    alpha: float = _setting(_number(0, 1e6), 0.5)
    """How unequal the siblings of an extensive tree may be. Larger is flatter."""
    head: int = _setting(_whole(1, 1_000), 5)
    """How many labels are in the head of a head-and-tail tree."""
    objective: str | None = _setting(_one_of(*OBJECTIVES))
    """What a search minimises. The default is latency, or confusion if that is given."""
    max_height: int | None = _setting(_whole(1, MAX_DEPTH))
    """For a search. The default is the binary tree's height."""
    max_children: int | None = _setting(_whole(2, 1_000))
    """For a search, the most children of a node."""
    confusion: str | None = _setting(_shaped(_is_text, "the path of a model, as text"))
    """A model whose held-out confusion matrix guides a search."""
    nodes: str = _setting(_one_of(*NODE_KINDS), "shared")
    """Small nodes on one shared trunk, or the thesis's whole CNN at each node."""


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(_Validated):
    """How the weights are fitted. `Family.reads` says which of these a family of model uses."""

    seed: int = _setting(_whole(0, 2**32 - 1), 0)
    """Of the split, the initial weights and the augmentation."""
    label_mix: Mapping[str, float] | str = _setting(_LABEL_MIX, {})
    """The class prior in use: weights by label, or "corpus" for the training counts. The default is equal."""
    family: str | None = _setting(_one_of("phrases", "sounds", "cnn"))
    """Nodes on the streaming trunk, or the small CNN for sounds or for words, whatever the data suggests."""
    trunk: str | None = _setting(_folder)
    """A folder from `ehtnn pretrain`, in place of the shipped streaming trunk."""
    from_scratch: bool = _setting(_SWITCH, False)
    """Use neither pretrained weights nor built-in negatives."""
    encoder: str | None = _setting(_ENCODER)
    """A pretrained Whisper encoder to use, frozen, as the trunk."""
    teacher: str | None = _setting(_ENCODER)
    """A pretrained Whisper encoder, or "trunk" for the shipped one, to distil into the small CNN."""
    deeper: str | None = _setting(_ENCODER)
    """The shipped "trunk" or a Whisper encoder, for a deep node that decides when the small CNN is unsure."""
    deeper_below: float = _setting(_number(0, 1), 0.9)
    """The confidence under which a clip goes to that node."""
    encoder_layers: int | None = _setting(_whole(1, 64))
    """The most layers of a Whisper encoder to run."""
    width: float = _setting(_number(0.25, 8), 1.0)
    """Scales the small CNN's channels. Its pretrained weights fit only 1."""
    fft_size: int = _setting(_whole(256, 1_024), 400)
    """Samples in each frame of the small CNN's spectrogram. Fewer are quicker."""
    steps: int | None = _setting(_whole(1, 10_000_000))
    """Optimiser steps for the small CNN. The default grows with the square root of the clip count."""
    epochs: int = _setting(_whole(1, 10_000), 40)
    """The most epochs for a thesis node."""
    update_share: float | None = _setting(_number(0.001, 1))
    """The share of `steps` or `epochs` for an update that is warm-started from the earlier run."""
    batch_size: int | None = _setting(_whole(2, 4_096))
    """Clips in a batch, over all devices."""
    learning_rate: float | None = _setting(_number(1e-6, 1))
    """The peak learning rate."""
    augmentation: float = _setting(_number(0, 2), 1.0)
    """Scales time stretch, VTLP, equalisation and SpecAugment; below 1, also noise and reverberation."""
    mixed_precision: bool = _setting(_SWITCH, False)
    """Compute in bfloat16."""
    features: str = _setting(_one_of("mel", "mfcc"), "mel")
    """The front end of the intent report's forest and SVM."""
    resampling: str = _setting(_one_of("none", "over", "under", "smote"), "none")
    """How those two balance their training folds."""
    grid_search: bool = _setting(_SWITCH, True)
    """Whether those two search for their hyperparameters."""


@dataclass(frozen=True, kw_only=True)
class DetectionSettings(_Validated):
    """How the model windows audio, and when it reports a label."""

    mode: str | None = _setting(_one_of("events", "utterances"))
    """An event fits in one window. An utterance is covered by several, whose logits are averaged."""
    window_seconds: float | None = _setting(_number(0.25, 10))
    """The window's length. The default follows the length of the speech in the clips."""
    focus_seconds: float | None = _setting(_number(0.25, 10))
    """Crop an event's window to this length, around its energy, before the small CNN reads it."""
    windows: str | None = _setting(_one_of("speech", "first"))
    """Whether the window lies over the speech, or at the start of the clip."""
    min_confidence: float | None = _setting(_number(0, 1))
    """The detection threshold, in place of the calibrated one."""
    false_accepts_an_hour: float | None = _setting(_number(0.01, 1_000))
    """The rate on background speech that calibration aims at. The default is 1."""
    min_speech_seconds: float = _setting(_number(0, 60), 0.0)
    """A prediction from less speech than this is flagged, and a stream does not report it."""
    top: int = _setting(_whole(0, 1_000), 0)
    """How many labels `classify` ranks unless it is asked for a number."""


class Settings(NamedTuple):
    """A resolved recipe."""

    data: DataSettings
    tree: TreeSettings
    training: TrainingSettings
    detection: DetectionSettings


def names_of(group: type[_Validated]) -> list[str]:
    """The settings in one of the four groups, or in `Recipe`."""
    return [item.name for item in fields(group)]


CLIP_SETTINGS = tuple(
    name
    for name in names_of(DataSettings)
    if name not in ("column_mode", "keep", "drop", "held_out", "refit")
)
"""Those that decide which clips are in the pool, before any split."""
