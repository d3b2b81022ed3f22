"""Hugging Face's AudioFolder: metadata.csv or metadata.jsonl, with paths in the column file_name."""

import os
from dataclasses import replace

from ehtnn.corpora.clip import SPLIT_NAMES, Clip
from ehtnn.corpora.corpus import Corpus
from ehtnn.corpora.rows import Table
from ehtnn.corpora.table import Columns, read_table


def read(table: Table, columns: Columns) -> Corpus | None:
    """None if the table is not of this layout. A file under a folder such as test/ is in that split."""
    names = [name for name in table.header(()) if name.endswith("_file_name")]
    paths = names[0] if len(names) == 1 and not table.has_columns(("file_name",)) else "file_name"
    if not table.has_columns((paths,)) or table.renamed(columns.renamed).has_columns(("path",)):
        return None
    corpus = read_table(table.renamed({**columns.renamed, paths: "path"}), columns.labels)
    root = os.path.join(table.path.parent, "")

    def in_split(clip: Clip) -> Clip:
        folders = str(clip.location).removeprefix(root).casefold().split("/")[:-1]
        splits = (SPLIT_NAMES[x] for x in folders if x in SPLIT_NAMES and x != clip.label.casefold())
        return (
            clip
            if clip.split or os.path.isabs("/".join(folders))
            else clip._replace(split=next(splits, None))
        )

    return replace(corpus, clips=[*map(in_split, corpus.clips)])
