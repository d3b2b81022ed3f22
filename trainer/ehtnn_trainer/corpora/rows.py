"""Rows of a text table, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from ehtnn_trainer.errors import DataError

TABLE_SUFFIXES = (".csv", ".tsv")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._text = path.read_text("utf-8-sig")
        except OSError as error:
            raise DataError(f"{path}: {error.strerror}. Check the path.") from error
        except UnicodeError as error:
            raise DataError(f"{path} is not text in UTF-8. Save the table as 'CSV UTF-8'.") from error

    def has_columns(self, required: Sequence[str]) -> bool:
        return self._find_header(required) is not None

    def rows(self, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line number, and its trimmed cells by lower-case column name."""
        found = self._find_header(required)
        if found is None:
            raise DataError(f"{self.path} needs a header row with the columns {' and '.join(required)}.")
        separator, skipped, names = found
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise DataError(f"{self.path} has two columns named {repeated[0]!r}. Remove or rename one.")
        reader = csv.reader(io.StringIO(self._text), delimiter=separator, skipinitialspace=True)
        try:
            for raw in islice(reader, skipped + 1, None):
                cells = [cell.rstrip("\0").strip() for cell in raw]
                if any(cells[len(names) :]):
                    raise csv.Error(f"it has more cells than the header; quote any cell with {separator!r}")
                row = dict(zip(names, cells + [""] * len(names), strict=False))
                if any("\n" in row[name] for name in required):
                    raise csv.Error("a quote that opens on or before this line is not closed in its cell")
                if any(cells) and any(row[name].casefold() != name for name in required):
                    yield reader.line_num, row
        except csv.Error as error:
            raise DataError(f"{self.path}, line {reader.line_num}: {error}.") from error

    def _find_header(self, required: Sequence[str]) -> tuple[str, int, list[str]] | None:
        """The separator is the one that splits an early row into the required names."""
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(self._text[:100_000]), delimiter=separator, skipinitialspace=True)
            for index, cells in enumerate(islice(reader, _TITLE_ROWS)):
                names = [cell.strip().casefold() for cell in cells]
                if set(required) <= set(names):
                    return separator, index, names
        return None


def path_in(folder: Path, cell: str) -> Path:
    return folder / cell.replace("\\", "/")
