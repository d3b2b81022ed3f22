"""Recordings that hold no command: folders of them, single files, or a table with a column of paths."""

from pathlib import Path

from ehtnn.audio.finding import audio_files
from ehtnn.corpora.reading import Data, sources_of
from ehtnn.corpora.rows import TABLE_SUFFIXES
from ehtnn.corpora.table import read_unlabelled
from ehtnn.errors import DataError


def background_files(data: Data) -> list[Path]:
    """The audio files, each once. Raises `DataError` for a source that is missing or holds none."""
    files = []
    for source in sources_of(data):
        if source.suffix.lower() in TABLE_SUFFIXES:
            files += [clip.file for clip in read_unlabelled(source)]
        elif found := [source] if source.is_file() else audio_files(source):
            files += found
        else:
            problem = "holds no audio" if source.exists() else "does not exist"
            raise DataError(f"{source} {problem}. Give a recording, or a folder of them.")
    return list(dict.fromkeys(files))
