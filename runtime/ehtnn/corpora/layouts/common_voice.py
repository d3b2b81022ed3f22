"""Common Voice, labelled by accent: version 1, and the later releases that name speakers."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import repeat
from pathlib import Path

from ehtnn.corpora.clip import ONE_COLUMN, Clip, Corpus, Split, label_and_parts
from ehtnn.corpora.rows import Table, column_key

_V1_COLUMNS = ("filename", "accent")
_LATER_COLUMNS = ("client_id", "path")
_SPLITS: dict[str, Split] = {"train": "train", "dev": "validation", "test": "test"}
_METADATA = ("age", "gender")
# Accents are joined by a bar, or by a comma with no space after it that no parenthesis encloses.
_SEVERAL = re.compile(r"\||,(?! )(?![^(]*\))")


def read_folder(folder: Path, columns: Sequence[str]) -> Corpus | None:
    """None if the folder is no Common Voice download."""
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
    return _read_later(tables, columns, splits)


def read_one_table(table: Table, columns: Sequence[str]) -> Corpus | None:
    if table.has_columns(_V1_COLUMNS):
        return _read_v1([table], columns)
    return _read_later([table], columns, {}) if table.has_columns(_LATER_COLUMNS) else None


def _read_v1(tables: Sequence[Table], columns: Sequence[str]) -> Corpus:
    """Its own train, dev and test tables are pooled, since they are not known to differ in speakers."""
    clips = []
    for table in tables:
        folder = table.path.parent
        # Kaggle's download puts each folder of clips inside another of the same name.
        if (folder / table.path.stem / table.path.stem).is_dir():
            folder /= table.path.stem
        rows = _labelled_rows(table, folder, ("filename", "accent"), columns or ["accent"], quoted=True)
        for location, accent, (label, parts), metadata in rows:
            group = "/".join([accent, *(metadata.get(name, "") for name in _METADATA)]).casefold()
            clips.append(Clip(location, label, group, None, None, parts, metadata))
    note = "Common Voice v1 names no speakers, so each (accent, age, gender) group stands in for one."
    return Corpus(clips, [note], columns=tuple(columns) or ONE_COLUMN)


def _read_later(tables: Sequence[Table], columns: Sequence[str], splits: Mapping[str, Split]) -> Corpus:
    clips, several = [], 0
    names_several = cache(lambda values: any(map(_SEVERAL.search, values)))
    for table in tables:
        accent, folder = "accent" if table.has_columns(["accent"]) else "accents", table.path.parent / "clips"
        # Nothing is quoted in these tables, and sentences hold lone quotes.
        rows = _labelled_rows(table, folder, ("path", "client_id"), columns or [accent], quoted=False)
        for location, speaker, (label, parts), metadata in rows:
            if names_several(parts or (label,)):
                several += 1
                continue
            split = splits.get(speaker, "train") if splits else None
            clips.append(Clip(location, label, sys.intern(speaker), None, split, parts, metadata))
    notes = [f"Rows that give several accents were left out: {several}."] if several else []
    return Corpus(clips, notes, columns=tuple(columns) or ONE_COLUMN)


def _labelled_rows(
    table: Table, folder: Path, own: tuple[str, str], columns: Sequence[str], *, quoted: bool
) -> Iterator[tuple[str, str, tuple[str, tuple[str, ...]], dict[str, str]]]:
    """`own` names the column of paths and one other. Each row gives those, its label and its metadata."""
    keys, root, joined = (
        [column_key(name) for name in columns],
        os.path.join(folder, ""),
        cache(label_and_parts),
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
