"""Recognising the layout of a folder or table. Each layout has a small reader of its own here.

The reader of a corpus that comes with a table takes the table and the user's `Columns`, and returns None
if the table is not of its layout. Add it to `_TABLE_READERS`.
"""

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ehtnn.audio.finding import has_audio_suffix
from ehtnn.corpora.clip import SPLIT_NAMES, split_in
from ehtnn.corpora.corpus import Corpus, NoLabels, joined
from ehtnn.corpora.layouts import audacity, audiofolder, common_voice, esc50, split_folders, urbansound
from ehtnn.corpora.layouts.folders import read_label_folders
from ehtnn.corpora.rows import TABLE_SUFFIXES, Table, open_table
from ehtnn.corpora.source import Folder
from ehtnn.corpora.table import Columns, read_table
from ehtnn.errors import DataError
from ehtnn.text import label_key

_TABLE_READERS: tuple[Callable[[Table, Columns], Corpus | None], ...] = (
    esc50.read,
    urbansound.read,
    common_voice.read,
    common_voice.read_spontaneous,
    audiofolder.read,
)
_TABLE_FOLDERS = ("", "data", "meta", "metadata")
# What corpora call the folders that merely store their audio.
_STORAGE = re.compile(r"audios?|audio[ _-]?files|clips|wavs?|recordings|data|dataset|fold\d+", re.IGNORECASE)


def read_file(path: Path, columns: Columns) -> Corpus:
    """A table, an Audacity label file, or a recording that has one. Raises `DataError` for anything else."""
    if (corpus := audacity.read_file(path)) is not None:
        return corpus
    if has_audio_suffix(path.name):
        raise DataError(
            f"{path} is one recording. Give a folder with a folder for each label, or a table; "
            f"or save its Audacity labels as {path.stem}.txt beside it."
        )
    table = open_table(path)
    if path.suffix.lower() == ".txt" and not table.names_audio() and not table.has_columns(("path",)):
        raise DataError(
            f"{path} is neither a table of clips nor a label file beside its recording. "
            "A label file has a start, an end and a label on each line, with tabs between them."
        )
    return replace(_read_table(table, columns), left_out={})  # Its notes count rows, not files.


def read_folder(folder: Folder, columns: Columns, besides: Collection[Path] = ()) -> Corpus:
    """By its tables if it has some, or else by its label files and the names of its subfolders.

    Its files in `besides` are ignored. Raises `DataError` if it has no labels, or two readings.
    """
    if (release := common_voice.read_folder(folder.path, columns)) is not None:
        return release
    failures: dict[Path, DataError] = {}
    for place in _TABLE_FOLDERS:
        names = (name for name in folder.files.others if name.rpartition("/")[0] == place)
        paths = [folder.path / name for name in names if name.lower().endswith(TABLE_SUFFIXES)]
        if tables := _read_tables([path for path in paths if path.is_file()], columns, failures):
            corpus = _joined_tables(folder, tables)
            _refuse_second_reading(folder, corpus, besides)
            return replace(corpus, notes=corpus.notes + _overruled_folders(folder, corpus))
    try:
        corpus = _read_by_names(folder, columns, besides, bool(failures))
    except NoLabels as error:
        raise next(iter(failures.values()), error) from None
    reason = "a table that could not be read; give it by name to see why"
    return replace(corpus, left_out=corpus.left_out | dict.fromkeys(map(str, failures), reason))


def _read_table(table: Table, columns: Columns) -> Corpus:
    for read in _TABLE_READERS:
        if (corpus := read(table, columns)) is not None:
            return corpus
    if table.has_columns(("label", "count")) and not table.has_columns(("path",)):
        raise NoLabels(f"{table.path} lists counts, not clips. Only `ehtnn tree --counts` reads those.")
    return read_table(table.renamed(columns.renamed), columns.labels)


def _read_tables(paths: Sequence[Path], columns: Columns, failures: dict[Path, DataError]) -> list[Corpus]:
    """Those that list clips. One that may have been meant to goes into `failures`, with the cause."""
    found = []
    for path in paths:
        try:
            table = open_table(path)
        except DataError as error:
            failures[path] = error
            continue
        try:
            found.append(_read_table(table, columns))
        except NoLabels as error:
            if table.names_audio() or table.has_columns(("path",)):
                failures[path] = error
    return found


def _joined_tables(folder: Folder, tables: Sequence[Corpus]) -> Corpus:
    if len(tables) == 1:
        return tables[0]
    paths = [table.annotations[0] for table in tables]
    splits = [split for path in paths if (split := split_in(path.stem))]
    if "train" in splits and len(set(splits)) == len(tables):
        return joined([table.on_side(split) for table, split in zip(tables, splits, strict=True)])
    names = ", ".join(path.name for path in paths)
    raise DataError(f"{folder.path} holds several tables of clips ({names}). Give the one that you mean.")


def _refuse_second_reading(folder: Folder, corpus: Corpus, besides: Collection[Path]) -> None:
    """A table is out of date if it omits audio that the names of its folders would label."""
    used = [*(clip.location for clip in corpus.clips), *corpus.left_out, *besides]
    omitted = [
        name
        for name in folder.unused(folder.files.audio, used)
        if not all(_STORAGE.fullmatch(x) or x.casefold() in SPLIT_NAMES for x in name.split("/")[:-1])
    ]
    if omitted:
        tables = " with ".join(map(str, corpus.annotations))
        raise DataError(
            f"{folder.path} can be read in two ways. {tables} lists {len(corpus.clips)} clips, but its "
            f"folders hold {len(folder.files.audio)} audio files, such as {omitted[0]}, which is not listed. "
            "To use the table, give its own path. To use the folders' names, move the table out."
        )


def _overruled_folders(folder: Folder, corpus: Corpus) -> list[str]:
    """A note if the table gives a clip one of its labels, and the clip's folder is named for another."""
    labels = {label: label_key(label) for label in {clip.label for clip in corpus.clips}}
    if not (named := {*labels.values()} & {*map(label_key, folder.branches)}):
        return []
    key, root = cache(label_key), os.path.join(folder.path, "")
    tops = ((key(str(x.location).removeprefix(root).partition("/")[0]), x.label) for x in corpus.clips)
    count = sum(top in named and top != labels[label] for top, label in tops)
    cure = "The table was followed. To follow the folders, move it out."
    return [f"Clips that are in one label's folder and have another in the table: {count}. {cure}"] * bool(
        count
    )


def _read_by_names(folder: Folder, columns: Columns, besides: Collection[Path], has_table: bool) -> Corpus:
    def read(inner: Folder) -> Corpus:
        return read_folder(inner, columns, besides)

    if (corpus := split_folders.read(folder, read) or audacity.read_folder(folder)) is not None:
        return corpus
    names = list(folder.branches)
    if len(names) == 1 and not has_table and _is_wrapper(folder.inside(names[0])):
        corpus = read(folder.inside(names[0]))
        return replace(corpus, notes=[*corpus.notes, "The labels were read from inside its only subfolder."])
    if names and (all(map(_STORAGE.fullmatch, names)) or (len(names) == 1 and has_table)):
        raise NoLabels(
            f"The audio in {folder.path} has no labels: {names[0]!r} only says where it is stored. "
            "Make a folder for each label, or give a table with the columns path and label."
        )
    return read_label_folders(folder)


def _is_wrapper(folder: Folder) -> bool:
    """Whether it is a corpus of its own and no label, as when an archive was unpacked into a folder."""
    is_storage, names = _STORAGE.fullmatch(folder.path.name), folder.branches
    if any(name.lower().endswith(TABLE_SUFFIXES) for name in folder.files.others):
        return bool(is_storage or (names and all(_STORAGE.fullmatch(x) or split_in(x) for x in names)))
    holds_splits = {"train", "test"} <= {split_in(name) for name, inner in names.items() if inner != {""}}
    return holds_splits or bool(is_storage and names)
