"""A folder for each split; or, as Mycroft Precise has it, a test folder beside the labels' folders."""

from collections.abc import Callable
from dataclasses import replace

from ehtnn.corpora.clip import SPLIT_NAMES, Split, split_in
from ehtnn.corpora.corpus import Corpus, NoLabels, joined
from ehtnn.corpora.layouts.speech_commands import NOISE_FOLDER
from ehtnn.corpora.source import Folder
from ehtnn.errors import DataError
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS


def read(folder: Folder, read_inner: Callable[[Folder], Corpus]) -> Corpus | None:
    """None if no subfolder is a split. `read_inner` reads each split, in whatever layout it has."""
    splits = {x: split for x in folder.branches if (split := split_in(x)) and _is_split(folder, x, split)}
    if not splits:
        return None
    others = [name for name in folder.branches if name not in splits]
    strays = [name for name in others if label_key(name) not in (*RESERVED_LABELS, NOISE_FOLDER)]
    if strays and "train" in splits.values():
        raise DataError(
            f"{folder.path / strays[0]} holds audio, but is beside the splits {', '.join(splits)}. "
            f"If it is a label, move it into a split. If not, move it out of {folder.path}."
        )
    parts = []
    for name, split in splits.items():
        try:
            parts.append(read_inner(folder.inside(name)).on_side(split))
        except NoLabels as error:
            if folder.branches[name] == {""} and not folder.inside(name).files.others and split == "train":
                raise NoLabels(
                    f"The folders in {folder.path} are splits, not labels. "
                    "Put a folder for each label in each."
                ) from error
            if split == "train" or len(folder.branches) == 1:
                raise
            # Otherwise it is a test set without answers, whose files are counted as left out.
    try:
        rest = read_inner(folder.where(lambda name: name.partition("/")[0] not in splits))
    except NoLabels:
        if others:
            raise
    else:
        clips = [clip if clip.split else clip._replace(split="train") for clip in rest.clips]
        parts.insert(0, replace(rest, clips=clips))
    return joined(parts)


def _is_split(folder: Folder, name: str, split: Split) -> bool:
    """The words "train" and "test" can also be labels. A split holds labels that another folder has too."""
    if {x.casefold() for x in folder.branches} - {*RESERVED_LABELS, NOISE_FOLDER} <= SPLIT_NAMES.keys():
        return len(folder.branches[name] - {""}) > 0 or all(map(split_in, folder.branches))
    if any(other.startswith(f"{name}/metadata.") for other in folder.files.others):
        return True
    elsewhere = {
        label_key(label)
        for other, inner in folder.branches.items()
        if split_in(other) != split
        for label in (inner if split_in(other) else [other])
    }
    return bool(elsewhere & {label_key(label) for label in folder.branches[name] if label})
