"""Recognising a corpus's layout, and reading it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ehtnn.files import AUDIO_SUFFIXES, FilePath, audio_files, is_hidden
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.corpora import common_voice, table
from ehtnn_trainer.corpora.clip import ONE_COLUMN, Clip, Corpus
from ehtnn_trainer.corpora.folders import read_folders
from ehtnn_trainer.corpora.rows import TABLE_SUFFIXES, Table
from ehtnn_trainer.corpora.speech_commands import apply_speech_commands
from ehtnn_trainer.errors import DataError

__all__ = ["Clip", "Corpus", "Data", "label_key", "read_corpus", "sources_of"]

_MAX_LABEL_LENGTH = 256

Data: TypeAlias = FilePath | Sequence[FilePath]


def sources_of(data: Data) -> list[Path]:
    return [Path(source) for source in ([data] if isinstance(data, (str, os.PathLike)) else data)]


def read_corpus(data: Data, columns: Sequence[str] | None = None) -> Corpus:
    """One or more folders or tables, as one corpus. `columns` names the label columns of the tables."""
    clips, notes, empty_folders = [], [], []
    found: dict[tuple[str, ...], Path] = {}
    for source in sources_of(data):
        try:
            part = _read_one(source, tuple(columns or ()))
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
    corpus = Corpus(clips, list(dict.fromkeys(notes)), empty_folders, next(iter(found), ONE_COLUMN))
    return _with_one_spelling(corpus)


def label_key(label: str) -> str:
    """Equal for spellings of a label that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def _read_one(path: Path, columns: tuple[str, ...]) -> Corpus:
    if path.suffix.lower() in AUDIO_SUFFIXES and path.is_file():
        raise DataError(f"{path} is one recording. Give a folder with a folder for each label, or a table.")
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder or a table of clips.")
    if not path.is_dir():
        return _read_table_file(Table(path), columns)
    if (release := common_voice.read_folder(path, columns)) is not None:
        return release
    listings = _listings(path, columns)
    if len(listings) > 1:
        names = ", ".join(listing.path.name for listing in listings)
        raise DataError(f"{path} holds several tables of clips ({names}). Give the one that you mean.")
    if listings:
        return table.read_table(listings[0], columns)
    return apply_speech_commands(path, read_folders(path))


def _read_table_file(text: Table, columns: tuple[str, ...]) -> Corpus:
    if not text.has_columns(("path", "label")):
        if (release := common_voice.read_one_table(text, columns)) is not None:
            return release
        if text.has_columns(("label", "count")):
            raise DataError(f"{text.path} lists counts, not clips. Only `ehtnn tree --counts` reads those.")
    return table.read_table(text, columns)


def _listings(folder: Path, columns: tuple[str, ...]) -> list[Table]:
    """The tables of clips in a folder. Any other table there is none of our business."""
    found = []
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in TABLE_SUFFIXES and not is_hidden(file.name) and file.is_file():
            with suppress(DataError):
                found.append(Table(file))
    labelled = [text for text in found if table.label_columns(text, columns)]
    if labelled or len({path.parent for path in audio_files(folder)}) > 1:
        return labelled
    # With no folders to be the labels, a table's own error says more than the folder's would.
    return [text for text in found if text.has_columns(("path",))][:1]


def _with_one_spelling(corpus: Corpus) -> Corpus:
    """'Yes' and 'yes' are one label, spelt the commoner way."""
    spellings = Counter(value for clip in corpus.clips for value in clip.values)
    chosen = {label: label for label in RESERVED_LABELS}
    notes = list(corpus.notes)
    for spelling, _ in spellings.most_common():
        if len(spelling) > _MAX_LABEL_LENGTH or any("\ud800" <= c <= "\udfff" for c in spelling):
            raise DataError(f"The label {spelling[:40]!a} is too long, or is not valid text. Rename it.")
        composed = unicodedata.normalize("NFC", spelling)
        label = chosen.setdefault(label_key(spelling), composed)
        if label != composed:
            notes.append(f"The label {spelling!r} was read as {label!r}.")
    renamed = {spelling: chosen[label_key(spelling)] for spelling in spellings}
    clips = [clip.relabelled([renamed[value] for value in clip.values]) for clip in corpus.clips]
    return replace(corpus, clips=clips, notes=notes)
