"""A folder for each label."""

from functools import cache

from ehtnn.audio.label_folders import label_of_folder
from ehtnn.corpora.clip import SPLIT_NAMES, Clip
from ehtnn.corpora.corpus import Corpus, NoLabels
from ehtnn.corpora.layouts.speech_commands import apply_speech_commands
from ehtnn.corpora.source import Folder
from ehtnn.errors import DataError
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS, UNKNOWN

_PRECISE_NEGATIVES = "not-wake-word"
_LIKE_NEGATIVES = {"unknown", "negatives", "mistakes", "false accepts"}


def read_label_folders(folder: Folder) -> Corpus:
    """Each audio file, at any depth, with the name of the top folder above it as its label.

    Raises `NoLabels` if there is none, and `DataError` if a link gives the same files two labels.
    """
    if not folder.branches:
        raise NoLabels(_no_audio(folder))
    _refuse_links_between_labels(folder)
    label_of = cache(lambda top: UNKNOWN if top == _PRECISE_NEGATIVES else label_of_folder(top))
    by_split = {
        top
        for top, inner in folder.branches.items()
        if len(splits := {SPLIT_NAMES.get(x.casefold()) for x in inner}) > 1
        if "train" in splits and None not in splits
    }
    clips = []
    for name in folder.files.audio:
        top, _, rest = name.partition("/")
        if rest:
            split = SPLIT_NAMES[rest.partition("/")[0].casefold()] if top in by_split else None
            clips.append(Clip(folder.prefix + name, label_of(top), split=split))
    bare = [name for name in folder.files.folders if "/" not in name and name not in folder.branches]
    filled = {name.partition("/")[0] for name in (*folder.files.others, *folder.files.hidden)}
    left_out = {folder.prefix + name: "a folder with no audio" for name in bare}
    empty = [folder.path / name for name in bare if name not in filled and name.casefold() not in SPLIT_NAMES]
    corpus = Corpus(clips, _other_readings(folder), left_out=left_out, empty_folders=empty)
    return apply_speech_commands(folder, corpus)


def _no_audio(folder: Folder) -> str:
    if any(name.endswith(".parquet") for name in folder.files.others):
        return f"{folder.path} has its labels in Parquet, which is not read. Save them as metadata.csv."
    return (
        f"{folder.path} holds no labelled audio. If it is one label's folder, give the folder above it. "
        "Or else make a folder in it for each label, or give a table with the columns path and label."
    )


def _refuse_links_between_labels(folder: Folder) -> None:
    for link, target in folder.files.links.items():
        own, other = (name.partition("/")[0] for name in (link, target))
        if other in folder.branches and label_key(own) != label_key(other):
            raise DataError(
                f"{folder.path / link} is a link to the same folder as {folder.path / target}, so its clips "
                f"would be both {own!r} and {other!r}. Remove the link."
            )


def _other_readings(folder: Folder) -> list[str]:
    """Notes on folders whose names could mean something else."""
    notes = [
        f"The folder {name!r} was read as a label. To make it a split, put a folder for each label in it."
        for name in folder.branches
        if SPLIT_NAMES.get(name.casefold(), "train") != "train"
    ]
    notes += [
        f"The folder {name!r} was read as a label. If it holds what must not be reported, name it {UNKNOWN}."
        for name in folder.branches
        if name.casefold() in _LIKE_NEGATIVES
    ]
    if _PRECISE_NEGATIVES in folder.branches:
        notes.append(
            f"Mycroft Precise's {_PRECISE_NEGATIVES} was read as {UNKNOWN}, which is never reported."
        )
    (name, inner), *more = folder.branches.items()
    if not more and len(inner - {""}) > 1 and name not in RESERVED_LABELS:
        notes.append(f"Every clip has the label {name!r}. If the folders inside it are the labels, give it.")
    return notes
