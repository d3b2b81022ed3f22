"""A table with a path and one or more label columns, and optionally a speaker, a start and an end."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import repeat
from math import inf
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from ehtnn.corpora.clip import NO_METADATA, ONE_COLUMN, Clip, label_and_parts, split_in
from ehtnn.corpora.corpus import Corpus, NoLabels
from ehtnn.corpora.rows import Block, Table, column_key, open_table
from ehtnn.corpora.source import Spellings
from ehtnn.errors import DataError, suggestion
from ehtnn.text import label_key

NO_VALUE = "none"
# Ours, Fluent Speech Commands' and the intent report's.
_KNOWN_LABEL_COLUMNS = (ONE_COLUMN, ("action", "object", "location"), ("action", "object"))
_SPEAKER_COLUMNS = ("speaker", "speakerid", "speaker_id", "speaker id", "speaker-id")
_OWN_COLUMNS = ("", "path", "start", "end", *_SPEAKER_COLUMNS)


class Columns(NamedTuple):
    """How the user asked for tables to be read."""

    labels: tuple[str, ...]
    """The label columns. If there are none, a layout's own are used."""
    renamed: Mapping[str, str]
    """The columns that stand for "path" and "speaker", each with that name."""


def _label_columns(table: Table, named: Sequence[str] = ()) -> tuple[str, ...]:
    """The named columns if the table has them, or else those of a known layout, or none."""
    # A plain table can come with others that have the named columns, to add `_unknown_` clips.
    for columns in (tuple(named), ONE_COLUMN) if named else _KNOWN_LABEL_COLUMNS:
        if table.has_columns(("path", *map(column_key, columns))):
            return columns
    return ()


def read_table(table: Table, named: Sequence[str] = ()) -> Corpus:
    """The clips of a table with a column "path", labelled by the `named` columns or the usual ones.

    Raises `NoLabels` if it lacks those columns, and `DataError` if a row is unclear.
    """
    columns = _label_columns(table, named)
    if not columns:
        raise NoLabels(_no_labels(table, named))
    keys, reader = [column_key(name) for name in columns], _Reader(table)
    joined = cache(lambda values: label_and_parts([value or NO_VALUE for value in values]))
    clips, counted = [], defaultdict[str, list[int]](list)
    left_out = {}
    for block in table.blocks(("path", *keys)):
        cells = [block[key] for key in keys]
        rows = [*zip(*cells, strict=True)]
        found = reader.clips(block, [*map(joined, rows)], keys)
        if "split" in block.names and "split" not in keys:
            sides = zip(block.lines, block["split"], found, strict=True)
            if lines := [line for line, cell, clip in sides if cell and not clip.split]:
                counted["Rows whose split is not train, validation or test, and that may be trained on"] += (
                    lines
                )
        if all(map(all, (block["path"], *cells))):
            clips += found
            continue
        for line, clip, values in zip(block.lines, found, rows, strict=True):
            if not clip.location or not any(values):
                counted["Rows with no path or no label were left out"].append(line)
                left_out[str(clip.location)] = "its row has no label"
                continue
            if not all(values):
                counted[f"Rows with an empty label cell, which was read as {NO_VALUE!r}"].append(line)
            clips.append(clip)
    notes = [f"{what}: {len(lines)}. The first is on line {lines[0]}." for what, lines in counted.items()]
    for path in ("", *(str(clip.location) for clip in clips)) if left_out else ():
        left_out.pop(path, None)
    return Corpus(clips, notes, columns, left_out, annotations=[table.path])


def read_public_table(
    table: Table,
    columns: Columns,
    label: str,
    renamed: Mapping[str, str],
    places: Callable[[Clip], list[str]],
) -> Corpus:
    """A public corpus's table, which names files without their folder.

    `label` is its usual label column, and `renamed` gives our names for its others. `places` gives the
    folders, from the corpus's root, that a clip may be in; the first is the one that its makers use.
    """
    corpus = read_table(table.renamed(renamed), columns.labels or (label,))
    here = table.path.parent
    root = here / ".." if here.resolve().name.casefold() in ("meta", "metadata") else here

    def placed(clip: Clip) -> Clip:
        paths = [os.path.normpath(root / place / clip.file.name) for place in places(clip)]
        return clip._replace(location=next(filter(os.path.isfile, [clip.location, *paths]), paths[0]))

    return replace(corpus, clips=[*map(placed, corpus.clips)], columns=columns.labels or ONE_COLUMN)


def read_unlabelled(path: Path) -> list[Clip]:
    """A table's clips with no labels. Each has an "id" in its metadata: the table's, or its number."""
    reader = _Reader(table := open_table(path))
    clips: list[Clip] = []
    for block in table.blocks(("path",)):
        for line, clip in zip(
            block.lines, reader.clips(block, [("", ())] * len(block.lines), ()), strict=True
        ):
            if not clip.location:
                raise DataError(f"{path}, line {line}: it has no path. Fill it in, or remove the row.")
            clips.append(clip._replace(metadata={"id": clip.metadata.get("id", str(len(clips)))}))
    if not clips:
        raise DataError(f"{path} lists no clips. Give each a row, with its path.")
    return clips


class _Reader:
    """Equal cells are worked out once, and share their result."""

    def __init__(self, table: Table) -> None:
        self._path, self._root = table.path, cache(self._find_root)
        self._on_disk = Spellings().on_disk
        self._speaker = cache(lambda *cells: next(filter(None, cells), "").casefold() or None)
        self._split = cache(lambda cell: split_in(label_key(cell)))

    def clips(
        self, block: Block, labels: Sequence[tuple[str, tuple[str, ...]]], keys: Sequence[str]
    ) -> list[Clip]:
        """One for each row. With no path, its location is empty."""
        root, cells = self._root, [cell.replace("\\", "/") for cell in block["path"]]
        locations = [cell and root(cell.partition("/")[0] if "/" in cell else ".") + cell for cell in cells]
        locations = [*map(self._on_disk, locations)]
        speakers = [block[name] for name in _SPEAKER_COLUMNS if name in block.names]
        others = [name for name in block.names if name not in _OWN_COLUMNS and name not in keys]
        has_spans = "start" in block.names or "end" in block.names
        fields = zip(
            locations,
            map(itemgetter(0), labels),
            map(self._speaker, *speakers) if speakers else repeat(None),
            map(self._span, block.lines, block["start"], block["end"]) if has_spans else repeat(None),
            map(self._split, block["split"]) if "split" in others else repeat(None),
            map(itemgetter(1), labels),
            block.records(others) if others else repeat(NO_METADATA),
            strict=False,
        )
        return [*map(Clip._make, fields)]

    def _find_root(self, first_folder: str) -> str:
        """Paths start at the table; or, as in the intent corpora, at the folder above it."""
        if os.path.isabs(f"{first_folder}/") or not first_folder:
            return ""
        own, above = self._path.parent, self._path.parent / ".."
        in_own, in_above = (self._on_disk(os.path.join(x, first_folder)) for x in (own, above))
        is_above = not os.path.exists(in_own) and os.path.isdir(in_above)
        return os.path.join(above if is_above else own, "")

    def _span(self, line: int, *cells: str) -> tuple[float, float] | None:
        if not any(cells):
            return None
        with suppress(ValueError):
            start, end = (float(cell.replace(",", ".")) for cell in cells)
            if 0 <= start < end < inf:
                return start, end
        raise DataError(f"{self._path}, line {line}: start and end must be seconds, such as 1.5 and 2.25.")


def _no_labels(table: Table, named: Sequence[str]) -> str:
    others = [name for name in table.header(("path",)) if name not in _OWN_COLUMNS]
    if not others:
        return (
            f"{table.path} needs a header row with the columns path and {', '.join(named) or 'label'}. "
            "Rename its columns, or give `train` their names with --path-column and --column."
        )
    missing = [name for name in named if column_key(name) not in others] or ONE_COLUMN
    return (
        f"{table.path} has no column {missing[0]!r}. Name the label columns, each with --column, "
        f"from: {', '.join(others)}. {suggestion(missing[0], others)}"
    ).rstrip()
