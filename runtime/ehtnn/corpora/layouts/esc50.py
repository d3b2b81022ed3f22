"""ESC-50: audio/ beside meta/esc50.csv, with files named FOLD-SOURCE-TAKE-TARGET.wav."""

from dataclasses import replace

from ehtnn.corpora.corpus import Corpus
from ehtnn.corpora.rows import Table
from ehtnn.corpora.table import Columns, read_public_table

_PLACES = ["audio", "audio/audio", ""]  # Kaggle's copy doubles the folder.


def read(table: Table, columns: Columns) -> Corpus | None:
    """None if the table is not ESC-50's. Clips from one Freesound recording form a group."""
    if not table.has_columns(("filename", "fold", "target", "category")):
        return None
    corpus = read_public_table(table, columns, "category", {"filename": "path"}, lambda _: _PLACES)
    clips = [
        clip._replace(group="".join(clip.file.stem.split("-")[1:2]) or clip.metadata.get("src_file") or None)
        for clip in corpus.clips
    ]
    return replace(corpus, clips=clips)
