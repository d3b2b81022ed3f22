"""Common Voice, labelled by accent: version 1, the later releases, and Spontaneous Speech."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import repeat
from pathlib import Path

from ehtnn.corpora.clip import ONE_COLUMN, SPLIT_NAMES, Clip, Split, label_and_parts
from ehtnn.corpora.corpus import Corpus, NoLabels
from ehtnn.corpora.rows import Table, column_key
from ehtnn.corpora.table import Columns
from ehtnn.errors import DataError

_V1_COLUMNS = ("filename", "accent")
_LATER_COLUMNS = ("client_id", "path")
_SPONTANEOUS_COLUMNS = ("client_id", "audio_file", "split")
_NO_LABEL, _SEVERAL_ACCENTS = "Rows with no label", "Rows that give several accents"
_SPLITS: dict[str, Split] = {"train": "train", "dev": "validation", "test": "test"}
_METADATA = ("age", "gender")
# Accents are joined by a bar, or by a comma with no space after it that no parenthesis encloses.
_SEVERAL = re.compile(r"\||,(?! )(?![^(]*\))")


def read_folder(folder: Path, given: Columns) -> Corpus | None:
    """A download, with all its tables, or None if the folder is not one."""
    columns = given.labels
    if not (folder / "validated.tsv").is_file() and (
        inner := min(folder.glob("*/validated.tsv"), default=None)
    ):
        raise DataError(
            f"{folder} holds Common Voice by language. Give one language's folder, such as {inner.parent}."
        )
    if spontaneous := sorted(folder.glob("ss-corpus-*.tsv")):
        return read_spontaneous(Table(spontaneous[0]), given) if len(spontaneous) == 1 else None
    # Its training table comes first, since a recipe can ask for the first so many rows.
    if files := sorted(folder.glob("cv-valid-*.csv"), key=lambda file: ("train" not in file.stem, file)):
        return _read_v1([Table(file) for file in files], columns)
    lists = {
        split: Table(file) for name, split in _SPLITS.items() if (file := folder / f"{name}.tsv").is_file()
    }
    validated = folder / "validated.tsv"
    tables = [Table(validated)] if validated.is_file() else list(lists.values())
    if not tables or not tables[0].has_columns(_LATER_COLUMNS):
        return None
    # By speaker, since validated.tsv holds further clips of those on the dev and test lists.
    splits = {
        speaker: split
        for split, table in lists.items()
        if split != "train"
        for _, speaker, _ in table.rows(_LATER_COLUMNS, quoted=False)
    }
    corpus = _read_later(tables, columns, splits, "path", "clips")
    return replace(corpus, annotations=[validated, *(table.path for table in lists.values())])


def read(table: Table, columns: Columns) -> Corpus | None:
    """One table of a download, or None if it is not one."""
    if table.renamed(columns.renamed).has_columns(("path", "label")):
        return None
    if table.has_columns(_V1_COLUMNS):
        return _read_v1([table], columns.labels)
    return (
        _read_later([table], columns.labels, {}, "path", "clips")
        if table.has_columns(_LATER_COLUMNS)
        else None
    )


def read_spontaneous(table: Table, columns: Columns) -> Corpus | None:
    """Spontaneous Speech's table, or None if it is not that. Its early releases give no accents."""
    if not table.has_columns(_SPONTANEOUS_COLUMNS):
        return None
    splits = {
        speaker: split
        for _, speaker, _, cell in table.rows(_SPONTANEOUS_COLUMNS, quoted=False)
        if (split := SPLIT_NAMES.get(cell.casefold(), "train")) != "train"
    }
    return _read_later([table], columns.labels, splits, "audio_file", "audios")


def _read_v1(tables: Sequence[Table], columns: Sequence[str]) -> Corpus:
    """Its own train, dev and test tables are pooled, since they are not known to differ in speakers."""
    clips, left_out = [], Counter[str]()
    for table in tables:
        folder = table.path.parent
        # Kaggle's download puts each folder of clips inside another of the same name.
        if (folder / table.path.stem / table.path.stem).is_dir():
            folder /= table.path.stem
        rows = _labelled_rows(
            table, folder, ("filename", "accent"), columns or ["accent"], left_out, quoted=True
        )
        for location, accent, (label, parts), metadata in rows:
            group = "/".join([accent, *(metadata.get(name, "") for name in _METADATA)]).casefold()
            clips.append(Clip(location, label, group, None, None, parts, metadata))
    note = "Common Voice v1 names no speakers, so each (accent, age, gender) group stands in for one."
    return _corpus(clips, [note], left_out, tables, columns)


def _read_later(
    tables: Sequence[Table], columns: Sequence[str], splits: Mapping[str, Split], paths: str, audio: str
) -> Corpus:
    """`paths` names the column of files, and `audio` the folder that holds them."""
    clips, left_out = [], Counter[str]()
    names_several = cache(lambda values: any(map(_SEVERAL.search, values)))
    for table in tables:
        accent, folder = "accent" if table.has_columns(["accent"]) else "accents", table.path.parent / audio
        # Nothing is quoted in these tables, and sentences hold lone quotes.
        rows = _labelled_rows(
            table, folder, (paths, "client_id"), columns or [accent], left_out, quoted=False
        )
        for location, speaker, (label, parts), metadata in rows:
            if names_several(parts or (label,)):
                left_out[_SEVERAL_ACCENTS] += 1
                continue
            split = splits.get(speaker, "train") if splits else None
            clips.append(Clip(location, label, sys.intern(speaker) or None, None, split, parts, metadata))
    return _corpus(clips, [], left_out, tables, columns)


def _corpus(
    clips: list[Clip],
    notes: list[str],
    left_out: Counter[str],
    tables: Sequence[Table],
    columns: Sequence[str],
) -> Corpus:
    notes = notes + [f"{rows} were left out: {count}." for rows, count in left_out.items()]
    if not clips and not columns:
        notes.append("Common Voice is labelled by accent. Name another column with --column.")
    return Corpus(clips, notes, tuple(columns) or ONE_COLUMN, annotations=[table.path for table in tables])


def _labelled_rows(
    table: Table,
    folder: Path,
    own: tuple[str, str],
    columns: Sequence[str],
    left_out: Counter[str],
    *,
    quoted: bool,
) -> Iterator[tuple[str, str, tuple[str, tuple[str, ...]], dict[str, str]]]:
    """`own` names the column of paths and one other. Each row gives those, its label and its metadata."""
    keys, root, joined = (
        [column_key(name) for name in columns],
        os.path.join(folder, ""),
        cache(label_and_parts),
    )
    if not table.has_columns([own[0], *keys]):
        raise NoLabels(
            f"{table.path} is Common Voice, but lacks the label column {' or '.join(columns)}. "
            f"Name another with --column, from: {', '.join(table.header(own[:1]))}."
        )
    known = [name for name in _METADATA if table.has_columns([own[0], name])]
    metadata = cache(lambda *cells: dict(zip(known, cells, strict=True)))
    for block in table.blocks([own[0], *keys], quoted=quoted):
        labels = zip(*(block[key] for key in keys), strict=True)
        facts = map(metadata, *(block[name] for name in known)) if known else repeat({})
        for path, other, values, about in zip(block[own[0]], block[own[1]], labels, facts, strict=False):
            if path and all(values):
                path = path.replace("\\", "/")
                yield (
                    path if path[0] == "/" or path[1:2] == ":" else root + path,
                    other,
                    joined(values),
                    about,
                )
            else:
                left_out[_NO_LABEL] += 1
