"""Common Voice, labelled by accent: version 1, and the later releases that name speakers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ehtnn_trainer.corpora.clip import ONE_COLUMN, Clip, Corpus, Split
from ehtnn_trainer.corpora.rows import Table, column_key, path_in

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
        row["client_id"]: split
        for split, table in lists.items()
        if split != "train"
        for _, row in table.rows(_LATER_COLUMNS, quoted=False)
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
        for row, values in _labelled_rows(table, "filename", columns or ["accent"], quoted=True):
            group = "/".join(row.get(name, "") for name in ("accent", *_METADATA)).casefold()
            clip = Clip(path_in(folder, row["filename"]), "", group, metadata=_metadata(row))
            clips.append(clip.relabelled(values))
    note = "Common Voice v1 names no speakers, so each (accent, age, gender) group stands in for one."
    return Corpus(clips, [note], columns=tuple(columns) or ONE_COLUMN)


def _read_later(tables: Sequence[Table], columns: Sequence[str], splits: Mapping[str, Split]) -> Corpus:
    clips, several = [], 0
    for table in tables:
        accent, folder = "accent" if table.has_columns(["accent"]) else "accents", table.path.parent / "clips"
        # Nothing is quoted in these tables, and sentences hold lone quotes.
        for row, values in _labelled_rows(table, "path", columns or [accent], quoted=False):
            if any(map(_SEVERAL.search, values)):
                several += 1
                continue
            speaker = row["client_id"]
            split = splits.get(speaker, "train") if splits else None
            clip = Clip(path_in(folder, row["path"]), "", speaker, split=split, metadata=_metadata(row))
            clips.append(clip.relabelled(values))
    notes = [f"Rows that give several accents were left out: {several}."] if several else []
    return Corpus(clips, notes, columns=tuple(columns) or ONE_COLUMN)


def _labelled_rows(
    table: Table, path: str, columns: Sequence[str], *, quoted: bool
) -> Iterator[tuple[dict[str, str], list[str]]]:
    keys = [column_key(name) for name in columns]
    for _, row in table.rows([path, *keys], quoted=quoted):
        if row[path] and all(values := [row[key] for key in keys]):
            yield row, values


def _metadata(row: Mapping[str, str]) -> dict[str, str]:
    return {name: row[name] for name in _METADATA if name in row}
