"""Rows of a text table, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import islice, repeat
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

from ehtnn.audio.finding import has_audio_suffix
from ehtnn.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
MAX_TABLE_BYTES = 4 << 30
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_HEAD_CHARACTERS = 100_000
_BLOCK_ROWS = 1_024
_LONGEST_JSON_LINE = 1 << 20


class Block:
    """Some rows, read by column, so that a table of millions needs little Python for each."""

    def __init__(self, names: Sequence[str], rows: Sequence[Sequence[str]], lines: Sequence[int]) -> None:
        self.names, self.lines = names, lines
        self._columns = dict(zip(names, zip(*rows, strict=True), strict=False))

    def __getitem__(self, name: str) -> list[str]:
        """A column's trimmed cells. They are empty if the table lacks it."""
        return [*map(str.strip, self._columns[name])] if name in self._columns else [""] * len(self.lines)

    def records(self, names: Sequence[str]) -> Iterator[dict[str, str]]:
        """Each row's cells in those columns, by name."""
        return map(dict, map(zip, repeat(names), zip(*map(self.__getitem__, names), strict=True)))


class _Header(NamedTuple):
    separator: str
    row: int
    names: list[str]
    titles: dict[int, str]
    """The required columns as the file names them, by their place."""


class Table:
    """A CSV or TSV file in UTF-8. Its methods take column names in lower case, and raise `DataError`."""

    def __init__(self, path: Path) -> None:
        self.path, self._renamed = path, dict[str, str]()
        with self._open() as file:
            self._head = file.read(_HEAD_CHARACTERS)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same table with new names for columns, by their old ones. One that had a new name loses it."""
        other = copy(self)
        other._renamed = {column_key(old): new for old, new in names.items()}
        return other

    def names_audio(self) -> bool:
        """Whether an early row holds the name of an audio file."""
        return any(map(has_audio_suffix, re.findall(r"\.\w+", self._head)))

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                yield file
        except OSError as error:
            raise DataError(f"{self.path}: {error.strerror}. Check the path.") from error
        except UnicodeError as error:
            raise DataError(f"{self.path} is not text in UTF-8. Save the table as 'CSV UTF-8'.") from error

    def has_columns(self, required: Sequence[str]) -> bool:
        """Whether an early row names them all."""
        return self._find_header(required) is not None

    def header(self, required: Sequence[str]) -> list[str]:
        """The names in the row that holds the required ones, or none."""
        found = self._find_header(required)
        return [name for name in found.names if name] if found else []

    def rows(self, required: Sequence[str], *, quoted: bool = True) -> Iterator[tuple[Any, ...]]:
        """Each row's line number, and then its cells in the required columns."""
        for block in self.blocks(required, quoted=quoted):
            yield from zip(block.lines, *(block[name] for name in required), strict=True)

    def blocks(self, required: Sequence[str], *, quoted: bool = True) -> Iterator[Block]:
        """Without empty rows and repeats of the header. Column names are in lower case.

        Unless `quoted`, a quotation mark in a tab-separated table is ordinary text.
        """
        header = self._checked_header(required)
        # Whatever saved the table again, with other separators or a quoted header, also quoted its cells.
        quoted = quoted or header.separator != "\t" or self._head.startswith('"')
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        with self._open() as file:
            reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, quoting=quoting)
            try:
                next(islice(reader, header.row, None), None)
                line = reader.line_num
                while rows := [*islice(reader, _BLOCK_ROWS)]:
                    lines, line = range(line + 1, reader.line_num + 1), reader.line_num
                    yield _as_they_are(rows, lines, header) or self._tidied(rows, lines.start - 1, header)
            except csv.Error as error:
                raise DataError(
                    f"{self.path}, line {reader.line_num}: {error}. Look for a quote that is not closed."
                ) from error

    def _checked_header(self, required: Sequence[str]) -> _Header:
        header = self._find_header(required)
        if header is None:
            raise DataError(f"{self.path} needs a header row with the columns {' and '.join(required)}.")
        ((repeated, copies),) = Counter(filter(None, header.names)).most_common(1) or [("", 0)]
        if copies > 1:
            raise DataError(f"{self.path} has two columns named {repeated!r}. Remove or rename one.")
        if self.path.stat().st_size > MAX_TABLE_BYTES:
            raise DataError(f"{self.path} is over the limit of {MAX_TABLE_BYTES >> 30} GiB. Give part of it.")
        return header

    def _tidied(self, rows: Sequence[list[str]], line: int, header: _Header) -> Block:
        """Row by row, for those that follow `line`."""
        (separator, _, names, titles), kept, lines = header, [], []
        for row in rows:
            line += 1 + "".join(row).count("\n")
            if not any(cells := [cell.rstrip("\0").strip() for cell in row]):
                continue
            if any(cells[len(names) :]):
                raise DataError(
                    f"{self.path}, line {line}: it has more cells than the header; "
                    f"quote any that holds {separator!r}."
                )
            cells = (cells + [""] * len(names))[: len(names)]
            if any("\n" in cells[place] for place in titles) or _holds_rows(cells, separator):
                raise DataError(
                    f"{self.path}, line {line}: a quote that opens on or before this line is not closed "
                    "in its cell."
                )
            if any(cells[place].casefold() != title for place, title in titles.items()):
                kept.append(cells)
                lines.append(line)
        return Block(names, kept, lines)

    def _find_header(self, required: Sequence[str]) -> _Header | None:
        """The separator is the one that splits an early row into the required names."""
        for separator, index, cells in self._early_rows():
            names = self._names(cells)
            if set(required) <= set(names):
                titles = {names.index(name): column_key(cells[names.index(name)]) for name in required}
                return _Header(separator, index, names, titles)
        return None

    def _early_rows(self) -> Iterator[tuple[str, int, list[str]]]:
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(self._head), delimiter=separator, skipinitialspace=True)
            yield from zip(repeat(separator), range(_TITLE_ROWS), reader, strict=False)

    def _names(self, cells: Sequence[str]) -> list[str]:
        names = [column_key(cell) for cell in cells]
        found = {old: new for old, new in self._renamed.items() if old in names}
        return [found.get(name, f"its own {name}" if name in found.values() else name) for name in names]


class _JsonLines(Table):
    """An object on each line. Its keys are the columns, and its values are read as text."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as file:
            self._keys = [*{key: None for _, row in islice(self._objects(file), _TITLE_ROWS) for key in row}]

    def blocks(self, required: Sequence[str], *, quoted: bool = True) -> Iterator[Block]:
        names = self._checked_header(required).names
        keys = [self._keys[names.index(name)] for name in required]
        with self._open() as file:
            objects = self._objects(file)
            while some := dict(islice(objects, _BLOCK_ROWS)):
                if odd := [(n, x) for n, row in some.items() for x in keys if _text(row.get(x)) is None]:
                    raise DataError(f"{self.path}, line {odd[0][0]}: give one value for {odd[0][1]!r}.")
                rows = [[_text(row.get(key)) or "" for key in self._keys] for row in some.values()]
                yield Block(names, rows, list(some))

    def _early_rows(self) -> Iterator[tuple[str, int, list[str]]]:
        yield "", 0, self._keys

    def _objects(self, file: TextIO) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_JSON_LINE), ""), 1):
            if line.strip(" \t\n\0"):
                try:
                    row = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None)
                    yield number, {column_key(key): value for key, value in row.items()}
                except (ValueError, AttributeError, RecursionError) as error:
                    raise DataError(
                        f"{self.path}, line {number}: it is not a JSON object. Put one whole object on each "
                        f"line, of up to {_LONGEST_JSON_LINE:,} characters."
                    ) from error


def open_table(path: Path) -> Table:
    """A CSV or TSV file, or JSON Lines if its name ends in .jsonl. Raises `DataError` if it is unreadable."""
    return _JsonLines(path) if path.suffix.lower() == ".jsonl" else Table(path)


def _text(value: Any) -> str | None:
    """None if it is several values."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(value, bool):
        return json.dumps(value)
    return None if value and not isinstance(value, str) else (value or "").rstrip("\0")


def _as_they_are(rows: Sequence[list[str]], lines: range, header: _Header) -> Block | None:
    """None if any may need tidying. The last of a file may end in NULs."""
    if not len(lines) == len(rows) == _BLOCK_ROWS or {*map(len, rows)} != {len(header.names)}:
        return None
    block, (place, title) = Block(header.names, rows, lines), next(iter(header.titles.items()))
    is_plain = {"", title}.isdisjoint(map(str.casefold, block[header.names[place]]))
    return block if is_plain and "\0" not in rows[-1][-1] else None


def _holds_rows(cells: Sequence[str], separator: str) -> bool:
    """A note may have several lines. If a later one names a clip, a stray quote has swallowed rows."""
    later = (line for cell in cells if "\n" in cell for line in cell.split("\n")[1:])
    return any(has_audio_suffix(part.strip(' "')) for line in later for part in line.split(separator))


def column_key(name: str) -> str:
    """A column's name as `Table` spells it."""
    return name.strip().casefold()
