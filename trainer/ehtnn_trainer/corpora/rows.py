"""Rows of a text table, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from ehtnn.files import AUDIO_SUFFIXES
from ehtnn_trainer.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_HEAD_CHARACTERS = 100_000


class Table:
    def __init__(self, path: Path, renamed: Mapping[str, str] | None = None) -> None:
        """`renamed` gives our name for a column by the user's. A column that had that name is set aside."""
        self.path, self._renamed = path, {column_key(old): new for old, new in (renamed or {}).items()}
        with self._open() as file:
            self._head = file.read(_HEAD_CHARACTERS)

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
        return self._find_header(required) is not None

    def header(self, required: Sequence[str]) -> list[str]:
        """The names in the row that holds the required ones, or none."""
        found = self._find_header(required)
        return [name for name in found[2] if name] if found else []

    def rows(self, required: Sequence[str], *, quoted: bool = True) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line number, and its trimmed cells by lower-case column name."""
        found = self._find_header(required)
        if found is None:
            raise DataError(f"{self.path} needs a header row with the columns {' and '.join(required)}.")
        separator, skipped, names = found
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise DataError(f"{self.path} has two columns named {repeated[0]!r}. Remove or rename one.")
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        with self._open() as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, quoting=quoting)
            try:
                for raw in islice(reader, skipped + 1, None):
                    cells = [cell.rstrip("\0").strip() for cell in raw]
                    if any(cells[len(names) :]):
                        raise csv.Error(
                            f"it has more cells than the header; quote any that holds {separator!r}"
                        )
                    row = dict(zip(names, cells + [""] * len(names), strict=False))
                    if any("\n" in row[name] for name in required) or _holds_rows(cells, separator):
                        raise csv.Error("a quote that opens on or before this line is not closed in its cell")
                    if any(cells) and any(row[name].casefold() != name for name in required):
                        yield reader.line_num, row
            except csv.Error as error:
                raise DataError(f"{self.path}, line {reader.line_num}: {error}.") from error

    def _find_header(self, required: Sequence[str]) -> tuple[str, int, list[str]] | None:
        """The separator is the one that splits an early row into the required names."""
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(self._head), delimiter=separator, skipinitialspace=True)
            for index, cells in enumerate(islice(reader, _TITLE_ROWS)):
                names = [column_key(cell) for cell in cells]
                found = {old: new for old, new in self._renamed.items() if old in names}
                names = [
                    found.get(name, f"its own {name}" if name in found.values() else name) for name in names
                ]
                if set(required) <= set(names):
                    return separator, index, names
        return None


def _holds_rows(cells: Sequence[str], separator: str) -> bool:
    """A note may have several lines. If a later one names a clip, a stray quote has swallowed rows."""
    later = (line for cell in cells if "\n" in cell for line in cell.split("\n")[1:])
    return any(
        Path(x.strip(' "')).suffix.lower() in AUDIO_SUFFIXES for line in later for x in line.split(separator)
    )


def column_key(name: str) -> str:
    return name.strip().casefold()


def path_in(folder: Path, cell: str) -> Path:
    return folder / cell.replace("\\", "/")
