"""How many clips each label has, from a table with the columns label and count."""

import re
from pathlib import Path

from ehtnn.corpora.rows import Table
from ehtnn.errors import DataError
from ehtnn.text import label_key

# A count is whole, so a mark before three digits can only separate thousands.
_COUNT = re.compile(r"([1-9]\d{0,2}(?:[,.'’\s]\d{3}){1,4}|\d{1,15})(?:[.,]0{1,2})?")  # noqa: RUF001


def read_counts(path: Path) -> dict[str, int]:
    """The count of each label. Raises `DataError`, with the line, for a row that is unclear."""
    counts: dict[str, int] = {}
    seen: set[str] = set()
    for line, label, text in Table(path).rows(("label", "count")):
        match = _COUNT.fullmatch(text)
        count = int(re.sub(r"\D", "", match[1])) if match else 0
        if not label or not count:
            raise DataError(f"{path}, line {line}: give a label and a whole number above zero.")
        if label_key(label) in seen:
            raise DataError(f"{path}, line {line}: {label!r} is listed twice. Keep one row for it.")
        if label_key(label) in ("total", "sum") and count == sum(counts.values()):
            raise DataError(f"{path}, line {line}: this looks like the total, not a label. Remove it.")
        seen.add(label_key(label))
        counts[label] = count
    return counts
