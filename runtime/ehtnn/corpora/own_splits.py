"""A corpus's own splits, as folders, tables and cells name them."""

import re

from ehtnn.corpora.clip import Corpus, Split

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


def split_in(name: str) -> Split | None:
    """From a name such as train_data, if it names just one."""
    found = {SPLIT_NAMES[word] for word in re.split(r"[^a-z]+", name.casefold()) if word in SPLIT_NAMES}
    return found.pop() if len(found) == 1 else None


def joined_splits(parts: list[tuple[Split | None, Corpus]]) -> Corpus:
    return Corpus(
        [clip._replace(split=split) for split, part in parts for clip in part.clips],
        [note for _, part in parts for note in part.notes],
        [folder for split, part in parts if split == "train" for folder in part.empty_folders],
        parts[0][1].columns,
    )
