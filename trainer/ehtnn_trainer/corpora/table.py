"""A table with a path and one or more label columns, and optionally a speaker, a start and an end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import inf
from pathlib import Path

from ehtnn_trainer.corpora.clip import ONE_COLUMN, Clip, Corpus
from ehtnn_trainer.corpora.own_splits import SPLIT_NAMES
from ehtnn_trainer.corpora.rows import Table, column_key, path_in
from ehtnn_trainer.errors import DataError

NO_VALUE = "none"
# Ours, Fluent Speech Commands' and the intent report's.
_KNOWN_LABEL_COLUMNS = (ONE_COLUMN, ("action", "object", "location"), ("action", "object"))
_SPEAKER_COLUMNS = ("speaker", "speakerid", "speaker_id", "speaker id", "speaker-id")
_OWN_COLUMNS = ("", "path", "start", "end", *_SPEAKER_COLUMNS)


def label_columns(table: Table, named: Sequence[str] = ()) -> tuple[str, ...]:
    """The named columns if the table has them, or else those of a known layout, or none."""
    # A plain table can come with others that have the named columns, to add `_unknown_` clips.
    for columns in (tuple(named), ONE_COLUMN) if named else _KNOWN_LABEL_COLUMNS:
        if table.has_columns(("path", *map(column_key, columns))):
            return columns
    return ()


def read_table(table: Table, named: Sequence[str] = ()) -> Corpus:
    columns = label_columns(table, named)
    if not columns:
        raise DataError(_no_labels(table, named))
    keys = [column_key(name) for name in columns]
    clips, counted = [], defaultdict[str, list[int]](list)
    for line, row, clip in _unlabelled_rows(table, keys):
        values = [row[key] for key in keys]
        if clip is None or not any(values):
            counted["Rows with no path or no label were left out"].append(line)
            continue
        if not all(values):
            counted[f"Rows with an empty label cell, which was read as {NO_VALUE!r}"].append(line)
        clips.append(clip.relabelled([value or NO_VALUE for value in values]))
    return Corpus(
        clips,
        [f"{what}: {len(lines)}. The first is on line {lines[0]}." for what, lines in counted.items()],
        columns=columns,
    )


def read_unlabelled(path: Path) -> list[Clip]:
    """A table's clips with no labels. Each has an "id" in its metadata: the table's, or its number."""
    clips = []
    for number, (_, row, clip) in enumerate(_unlabelled_rows(Table(path), [])):
        if clip is None:
            raise DataError(f"{path}: row {number + 1} has no path. Fill it in, or remove the row.")
        clips.append(replace(clip, metadata={"id": row.get("id", str(number))}))
    if not clips:
        raise DataError(f"{path} lists no clips. Give each a row, with its path.")
    return clips


def _unlabelled_rows(table: Table, keys: Sequence[str]) -> Iterator[tuple[int, dict[str, str], Clip | None]]:
    @cache
    def root(first_folder: str) -> Path:
        """Paths start at the table; or, as in the intent corpora, at the folder above it."""
        own = table.path.parent
        return (
            own if (own / first_folder).exists() or not (own / ".." / first_folder).is_dir() else own / ".."
        )

    for line, row in table.rows(("path", *keys)):
        try:
            span = _span(row)
        except ValueError as error:
            raise DataError(
                f"{table.path}, line {line}: start and end must be seconds, such as 1.5 and 2.25."
            ) from error
        cell = row["path"].replace("\\", "/")
        file = path_in(root(cell.partition("/")[0] if "/" in cell else ""), cell)
        speaker = next((row[name].casefold() for name in _SPEAKER_COLUMNS if row.get(name)), None)
        split = SPLIT_NAMES.get(row.get("split", "").casefold()) if "split" not in keys else None
        metadata = {name: text for name, text in row.items() if name not in _OWN_COLUMNS and name not in keys}
        yield line, row, Clip(file, "", speaker, span, split, metadata=metadata) if cell else None


def _no_labels(table: Table, named: Sequence[str]) -> str:
    others = [name for name in table.header(("path",)) if name not in _OWN_COLUMNS]
    if not others:
        return (
            f"{table.path} needs a header row with the columns path and {', '.join(named) or 'label'}. "
            "If they have other names, give those with --path-column and --column."
        )
    missing = [name for name in named if column_key(name) not in others] or ONE_COLUMN
    return (
        f"{table.path} has no column {missing[0]!r}. Name the label columns, each with --column, "
        f"from: {', '.join(others)}."
    )


def _span(row: Mapping[str, str]) -> tuple[float, float] | None:
    if not (row.get("start") or row.get("end")):
        return None
    start, end = (float(row.get(name, "").replace(",", ".")) for name in ("start", "end"))
    if not 0 <= start < end < inf:
        raise ValueError
    return start, end
