"""Reading folders and tables as one corpus, and accounting for every file in them."""

import gc
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ehtnn.audio.files import FilePath
from ehtnn.audio.finding import list_folder, suffixes_of
from ehtnn.corpora.clip import count_labels, relabelled
from ehtnn.corpora.corpus import Corpus, joined
from ehtnn.corpora.layouts import read_file, read_folder
from ehtnn.corpora.source import Folder
from ehtnn.corpora.table import Columns
from ehtnn.errors import DataError, nearest
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS

_MAX_LABEL_LENGTH = 256
_NOT_AUDIO = "not a known audio format"

Data: TypeAlias = FilePath | Sequence[FilePath]


def sources_of(data: Data) -> list[Path]:
    """One path or several, as a list."""
    return [Path(source) for source in ([data] if isinstance(data, (str, os.PathLike)) else data)]


def read_corpus(
    data: Data,
    columns: Sequence[str] | None = None,
    renamed: Mapping[str, str] | None = None,
    *,
    besides: Collection[Path] = (),
) -> Corpus:
    """The labelled clips in one or more folders or tables, whatever their layout. No audio is decoded.

    `columns` names the label columns of the tables. `renamed` says which stand for "path" and "speaker".
    `besides` lists files that lie in those folders for another purpose, such as negatives.
    Raises `DataError`, with the cause, for data that has no labels or could be read in two ways.
    """
    parts, found = [], dict[tuple[str, ...], Path]()
    for source in sources_of(data):
        try:
            with _no_collection():
                part = _read_one(source, Columns(tuple(columns or ()), renamed or {}), besides)
        except OSError as error:
            raise DataError(
                f"{error.filename}: {error.strerror}. Give a folder or a table of clips."
            ) from error
        if not part.clips:
            raise DataError(" ".join([f"{source} lists no labelled clips.", *part.notes]))
        parts.append(part)
        if any(clip.label not in RESERVED_LABELS for clip in part.clips):
            found[part.columns] = source
    if len(set(map(len, found))) > 1:
        kinds = "; ".join(f"{source} has {', '.join(names)}" for names, source in found.items())
        raise DataError(f"The data differs in its label columns: {kinds}. Give each the same ones.")
    corpus = joined(parts)
    for name, role in (renamed or {}).items():
        if role == "speaker" and not any(clip.group for clip in corpus.clips):
            others = sorted({column for clip in corpus.clips for column in clip.metadata})
            raise DataError(
                f"No table has speakers in a column {name!r}. {nearest(name, others) if others else ''}"
            )
    notes = [*_counted(corpus.left_out), *corpus.notes]
    if columns and found and tuple(columns) not in found:
        notes.append(f"No table has the column {columns[0]!r}, so the data's own labels are used.")
    return _with_one_spelling(replace(corpus, notes=notes))


def _read_one(path: Path, columns: Columns, besides: Collection[Path]) -> Corpus:
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a folder or a table of clips.")
    if not path.is_dir():
        return read_file(path, columns)
    folder = Folder(path, list_folder(path))
    corpus = read_folder(folder, columns, besides)
    files, used = folder.files, [*(clip.location for clip in corpus.clips), *besides]
    unused = {
        "no label is given": folder.unused(files.audio, used),
        _NOT_AUDIO: folder.unused(files.others, [*corpus.annotations, *used] if files.others else ()),
        "hidden": files.hidden,
        "a link to a folder that is already read": files.links,
    }
    left_out = dict(corpus.left_out)
    for reason, names in unused.items():
        for name in names:
            left_out.setdefault(folder.prefix + name, reason)
    return replace(corpus, left_out=left_out)


def _counted(left_out: Mapping[str, str]) -> list[str]:
    if not left_out:
        return []
    paths = defaultdict(list)
    for path, reason in left_out.items():
        paths[reason].append(path)
    counts = (
        f"{reason}: {len(found)}" + (f", with {suffixes_of(found)}" if reason == _NOT_AUDIO else "")
        for reason, found in paths.items()
    )
    return [f"Files and folders left out: {len(left_out)} ({'; '.join(counts)}). `ehtnn check` lists them."]


@contextmanager
def _no_collection() -> Iterator[None]:
    """Clips form no cycles, and looking for some among millions would take longer than reading them."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


def _with_one_spelling(corpus: Corpus) -> Corpus:
    """'Yes' and 'yes' are one label, spelt the commoner way."""
    spellings: Counter[str] = Counter()
    for values, count in count_labels(corpus.clips).items():
        for value in values:
            spellings[value] += count
    chosen = {label: label for label in RESERVED_LABELS}
    notes = list(corpus.notes)
    for spelling, _ in spellings.most_common():
        if len(spelling) > _MAX_LABEL_LENGTH or any("\ud800" <= c <= "\udfff" for c in spelling):
            raise DataError(f"The label {spelling[:40]!a} is too long, or is not valid text. Rename it.")
        composed = unicodedata.normalize("NFC", spelling)
        label = chosen.setdefault(label_key(spelling), composed)
        if label != composed:
            notes.append(f"The label {spelling!r} was read as {label!r}.")
    if any(spelling != chosen[label_key(spelling)] for spelling in spellings):
        corpus = replace(corpus, clips=relabelled(corpus.clips, lambda value: chosen[label_key(value)]))
    return replace(corpus, notes=notes)
