"""A table with the columns path and label, and optionally speaker, start and end."""

from math import inf

from ehtnn_trainer.corpora.clip import Clip, Corpus
from ehtnn_trainer.corpora.rows import Table, path_in
from ehtnn_trainer.errors import DataError

COLUMNS = ("path", "label")


def read_table(table: Table) -> Corpus:
    clips, incomplete = [], 0
    for line, row in table.rows(COLUMNS):
        if not (row["path"] and row["label"]):
            incomplete += 1
            continue
        try:
            span = _span(row)
        except ValueError as error:
            raise DataError(
                f"{table.path}, line {line}: start and end must be seconds, such as 1.5 and 2.25."
            ) from error
        speaker = row.get("speaker", "").casefold() or None
        clips.append(Clip(path_in(table.path.parent, row["path"]), row["label"], speaker, span))
    return Corpus(
        clips, [f"Rows with no path or no label were left out: {incomplete}."] if incomplete else []
    )


def _span(row: dict[str, str]) -> tuple[float, float] | None:
    if not (row.get("start") or row.get("end")):
        return None
    start, end = (float(row.get(name, "").replace(",", ".")) for name in ("start", "end"))
    if not 0 <= start < end < inf:
        raise ValueError
    return start, end
