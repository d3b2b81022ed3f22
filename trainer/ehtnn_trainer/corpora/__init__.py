"""Recognising a corpus's layout, and reading it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ehtnn.files import AUDIO_SUFFIXES, FilePath, is_hidden
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.corpora import common_voice, table
from ehtnn_trainer.corpora.clip import Clip, Corpus
from ehtnn_trainer.corpora.folders import read_folders
from ehtnn_trainer.corpora.rows import TABLE_SUFFIXES, Table
from ehtnn_trainer.corpora.speech_commands import apply_speech_commands
from ehtnn_trainer.errors import DataError

__all__ = ["Clip", "Corpus", "label_key", "read_corpus"]

_MAX_LABEL_LENGTH = 256


def read_corpus(data: FilePath | Sequence[FilePath]) -> Corpus:
    """One or more folders or tables, as one corpus."""
    clips, notes, empty_folders = [], [], []
    for source in [data] if isinstance(data, (str, os.PathLike)) else data:
        try:
            part = _read_one(Path(source))
        except OSError as error:
            raise DataError(
                f"{error.filename}: {error.strerror}. Give a folder or a table of clips."
            ) from error
        if not part.clips:
            raise DataError(f"{source} lists no labelled clips.")
        clips += part.clips
        notes += part.notes
        empty_folders += part.empty_folders
    return _with_one_spelling(Corpus(clips, notes, empty_folders))


def label_key(label: str) -> str:
    """Equal for spellings of a label that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def _read_one(path: Path) -> Corpus:
    if path.suffix.lower() in AUDIO_SUFFIXES and path.is_file():
        raise DataError(f"{path} is one recording. Give a folder with a folder for each label, or a table.")
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder or a table of clips.")
    if not path.is_dir():
        return _read_table_file(Table(path))
    if tables := sorted(path.glob(common_voice.TABLE_PATTERN)):
        return common_voice.read_common_voice([Table(file) for file in tables])
    listings = _listings(path)
    if len(listings) > 1:
        names = ", ".join(listing.path.name for listing in listings)
        raise DataError(f"{path} holds several tables of clips ({names}). Give the one that you mean.")
    return table.read_table(listings[0]) if listings else apply_speech_commands(path, read_folders(path))


def _read_table_file(text: Table) -> Corpus:
    if not text.has_columns(table.COLUMNS):
        if text.has_columns(common_voice.COLUMNS):
            return common_voice.read_common_voice([text])
        if text.has_columns(("label", "count")):
            raise DataError(f"{text.path} lists counts, not clips. Only `ehtnn tree --counts` reads those.")
    return table.read_table(text)


def _listings(folder: Path) -> list[Table]:
    """The tables of clips in a folder. Any other table there is none of our business."""
    found = []
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in TABLE_SUFFIXES and not is_hidden(file.name) and file.is_file():
            with suppress(DataError):
                found.append(Table(file))
    return [text for text in found if text.has_columns(table.COLUMNS)]


def _with_one_spelling(corpus: Corpus) -> Corpus:
    """'Yes' and 'yes' are one label, spelt the commoner way."""
    spellings = Counter(clip.label for clip in corpus.clips)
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
    return replace(
        corpus, clips=[replace(clip, label=renamed[clip.label]) for clip in corpus.clips], notes=notes
    )
