"""Recognising a corpus's layout, and reading it."""

import gc
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ehtnn.audio.files import FilePath
from ehtnn.audio.finding import AUDIO_SUFFIXES, audio_files, is_hidden
from ehtnn.corpora import table
from ehtnn.corpora.clip import ONE_COLUMN, Corpus, count_labels, relabelled
from ehtnn.corpora.layouts import common_voice
from ehtnn.corpora.layouts.folders import read_folders
from ehtnn.corpora.layouts.speech_commands import apply_speech_commands
from ehtnn.corpora.own_splits import SPLIT_NAMES, joined_splits, split_in
from ehtnn.corpora.rows import TABLE_SUFFIXES, Table
from ehtnn.errors import DataError, nearest
from ehtnn.tree import RESERVED_LABELS

_MAX_LABEL_LENGTH = 256

Data: TypeAlias = FilePath | Sequence[FilePath]


def sources_of(data: Data) -> list[Path]:
    return [Path(source) for source in ([data] if isinstance(data, (str, os.PathLike)) else data)]


def read_corpus(
    data: Data, columns: Sequence[str] | None = None, renamed: Mapping[str, str] | None = None
) -> Corpus:
    """One or more folders or tables, as one corpus.

    `columns` names the label columns of the tables. `renamed` says which stand for "path" and "speaker".
    """
    clips, notes, empty_folders = [], [], []
    found: dict[tuple[str, ...], Path] = {}
    for source in sources_of(data):
        try:
            with _no_collection():
                part = _read_one(source, tuple(columns or ()), partial(Table, renamed=renamed))
        except OSError as error:
            raise DataError(
                f"{error.filename}: {error.strerror}. Give a folder or a table of clips."
            ) from error
        if not part.clips:
            raise DataError(f"{source} lists no labelled clips.")
        clips += part.clips
        notes += part.notes
        empty_folders += part.empty_folders
        if any(clip.label not in RESERVED_LABELS for clip in part.clips):
            found[part.columns] = source
    if len(set(map(len, found))) > 1:
        kinds = "; ".join(f"{source} has {', '.join(names)}" for names, source in found.items())
        raise DataError(f"The data differs in its label columns: {kinds}. Give each the same ones.")
    for name, role in (renamed or {}).items():
        if role == "speaker" and not any(clip.group for clip in clips):
            others = sorted({column for clip in clips for column in clip.metadata})
            raise DataError(
                f"No table has speakers in a column {name!r}. {nearest(name, others) if others else ''}"
            )
    if columns and found and tuple(columns) not in found:
        notes.append(f"No table has the column {columns[0]!r}, so the data's own labels are used.")
    corpus = Corpus(clips, list(dict.fromkeys(notes)), empty_folders, next(iter(found), ONE_COLUMN))
    return _with_one_spelling(corpus)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Clips form no cycles, and looking for some among millions would take longer than reading them."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


def label_key(label: str) -> str:
    """Equal for spellings of a label that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def _read_one(path: Path, columns: tuple[str, ...], open_table: Callable[[Path], Table]) -> Corpus:
    if path.suffix.lower() in AUDIO_SUFFIXES and path.is_file():
        raise DataError(f"{path} is one recording. Give a folder with a folder for each label, or a table.")
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder or a table of clips.")
    if not path.is_dir():
        return _read_table_file(open_table(path), columns)
    if (release := common_voice.read_folder(path, columns)) is not None:
        return release
    # Fluent Speech Commands keeps its tables in data/.
    listings = _listings(path, columns, open_table) or _labelled_tables(path / "data", columns, open_table)
    if len(listings) > 1:
        splits = [split_in(listing.path.stem) for listing in listings]
        if "train" in splits and None not in splits and len(set(splits)) == len(splits):
            return joined_splits(
                [*zip(splits, (table.read_table(x, columns) for x in listings), strict=True)]
            )
        names = ", ".join(listing.path.name for listing in listings)
        raise DataError(f"{path} holds several tables of clips ({names}). Give the one that you mean.")
    if listings:
        return table.read_table(listings[0], columns)
    folders = [entry for entry in sorted(path.iterdir()) if entry.is_dir() and not is_hidden(entry.name)]
    if language := next((x for x in folders if (x / "validated.tsv").is_file()), None):
        raise DataError(
            f"{path} holds Common Voice by language. Give one language's folder, such as {language}."
        )
    if folders and all(
        x.name.casefold() in SPLIT_NAMES and any(map(Path.is_dir, x.iterdir())) for x in folders
    ):
        return joined_splits([(split_in(x.name), _read_one(x, columns, open_table)) for x in folders])
    return apply_speech_commands(path, read_folders(path))


def _read_table_file(text: Table, columns: tuple[str, ...]) -> Corpus:
    if not text.has_columns(("path", "label")):
        if (release := common_voice.read_one_table(text, columns)) is not None:
            return release
        if text.has_columns(("label", "count")):
            raise DataError(f"{text.path} lists counts, not clips. Only `ehtnn tree --counts` reads those.")
    return table.read_table(text, columns)


def _tables(folder: Path, open_table: Callable[[Path], Table]) -> Iterator[Table]:
    for file in sorted(folder.iterdir()) if folder.is_dir() else ():
        if file.suffix.lower() in TABLE_SUFFIXES and not is_hidden(file.name) and file.is_file():
            with suppress(DataError):
                yield open_table(file)


def _labelled_tables(
    folder: Path, columns: tuple[str, ...], open_table: Callable[[Path], Table]
) -> list[Table]:
    return [text for text in _tables(folder, open_table) if table.label_columns(text, columns)]


def _listings(folder: Path, columns: tuple[str, ...], open_table: Callable[[Path], Table]) -> list[Table]:
    """The tables of clips in a folder. Any other table there is none of our business."""
    labelled = _labelled_tables(folder, columns, open_table)
    if labelled or len({path.parent for path in audio_files(folder)}) > 1:
        return labelled
    # With no folders to be the labels, a table's own error says more than the folder's would.
    return [text for text in _tables(folder, open_table) if text.has_columns(("path",))][:1]


def _with_one_spelling(corpus: Corpus) -> Corpus:
    """'Yes' and 'yes' are one label, spelt the commoner way."""
    spellings: Counter[str] = Counter()
    for values, count in count_labels(corpus.clips).items():
        for value in values:
            spellings[value] += count
    chosen = {label: label for label in RESERVED_LABELS}
    notes = list(corpus.notes)
    for spelling, _ in spellings.most_common():
        if len(spelling) > _MAX_LABEL_LENGTH or any("\ud800" <= c <= "\udfff" for c in spelling):
            raise DataError(f"The label {spelling[:40]!a} is too long, or is not valid text. Rename it.")
        composed = unicodedata.normalize("NFC", spelling)
        label = chosen.setdefault(label_key(spelling), composed)
        if label != composed:
            notes.append(f"The label {spelling!r} was read as {label!r}.")
    if any(spelling != chosen[label_key(spelling)] for spelling in spellings):
        corpus = replace(corpus, clips=relabelled(corpus.clips, lambda value: chosen[label_key(value)]))
    return replace(corpus, notes=notes)
