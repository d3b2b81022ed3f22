"""A folder for each label."""

from functools import cache
from pathlib import Path

from ehtnn.audio.finding import audio_files, is_hidden
from ehtnn.audio.label_folders import label_of_folder
from ehtnn.corpora.clip import Clip, Corpus
from ehtnn.corpora.own_splits import SPLIT_NAMES
from ehtnn.errors import DataError


def read_folders(root: Path) -> Corpus:
    files, depth, label_of = audio_files(root), len(root.parts), cache(label_of_folder)
    clips = [Clip(str(path), label_of(path.parts[depth])) for path in files if len(path.parts) > depth + 1]
    if not clips:
        raise DataError(
            f"{root} holds no labelled audio. Make a folder for each label, such as "
            f"{root / 'yes' / '1.wav'}, or give a table with the columns path and label."
        )
    labels = sorted({clip.label for clip in clips})
    if {label.casefold() for label in labels} <= SPLIT_NAMES.keys():
        raise DataError(f"The folders in {root} are splits, not labels. Put a folder for each label in each.")
    loose = len(files) - len(clips)
    folders = [path for path in sorted(root.iterdir()) if path.is_dir() and not is_hidden(path.name)]
    return Corpus(
        clips,
        [f"Files outside any label's folder were left out: {loose}."] if loose else [],
        [folder for folder in folders if label_of_folder(folder.name) not in labels],
    )


def folder_problem(folder: Path) -> tuple[bool, str]:
    """For a folder with no audio: whether it stops training, and why."""
    if all(is_hidden(entry.name) for entry in folder.iterdir()):
        return True, f"{folder} is empty, which stops training. Put that label's clips in it, or remove it."
    return False, f"{folder} holds no audio, so it is no label."
