"""UrbanSound8K: audio/fold1 to fold10 beside metadata/UrbanSound8K.csv."""

from ehtnn.corpora.clip import Clip
from ehtnn.corpora.corpus import Corpus
from ehtnn.corpora.rows import Table
from ehtnn.corpora.table import Columns, read_public_table

# Its files are already cut out: start and end say where they were in the Freesound recording, fsID.
_RENAMED = {"slice_file_name": "path", "fsid": "speaker", "start": "source start", "end": "source end"}


def read(table: Table, columns: Columns) -> Corpus | None:
    """None if the table is not UrbanSound8K's. Clips from one Freesound recording form a group."""
    if not table.renamed(_RENAMED).has_columns(("path", "fold")) or not table.has_columns(("fsid",)):
        return None
    return read_public_table(table, columns, "class", _RENAMED, _places)


def _places(clip: Clip) -> list[str]:
    fold = "fold" + clip.metadata.get("fold", "").removesuffix(".0")
    return [f"audio/{fold}", fold, "audio", ""]  # Kaggle's copy has no audio folder.
