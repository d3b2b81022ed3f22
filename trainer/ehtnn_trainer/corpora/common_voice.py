"""Common Voice v1, labelled by accent."""

from collections.abc import Sequence

from ehtnn_trainer.corpora.clip import Clip, Corpus
from ehtnn_trainer.corpora.rows import Table, path_in

COLUMNS = ("filename", "accent")
TABLE_PATTERN = "cv-valid-*.csv"


def read_common_voice(tables: Sequence[Table]) -> Corpus:
    """Its own train, dev and test tables are pooled, since they are not known to differ in speakers."""
    clips = []
    for table in tables:
        folder = table.path.parent
        # Kaggle's download puts each folder of clips inside another of the same name.
        if (folder / table.path.stem / table.path.stem).is_dir():
            folder /= table.path.stem
        for _, row in table.rows(COLUMNS):
            if row["accent"] and row["filename"]:
                group = "/".join(row.get(name, "") for name in ("accent", "age", "gender")).casefold()
                clips.append(Clip(path_in(folder, row["filename"]), row["accent"], group))
    note = "Common Voice v1 names no speakers, so each (accent, age, gender) group stands in for one."
    return Corpus(clips, [note])
