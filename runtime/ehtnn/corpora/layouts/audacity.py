"""Audacity label files beside their recordings. A line has a start, an end and a label, between tabs."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from ehtnn.audio.finding import has_audio_suffix
from ehtnn.audio.label_folders import label_of_folder
from ehtnn.corpora.clip import Clip
from ehtnn.corpora.corpus import Corpus, joined
from ehtnn.corpora.layouts.folders import read_label_folders
from ehtnn.corpora.layouts.speech_commands import NOISE_FOLDER, speaker_in
from ehtnn.corpora.source import Folder, name_key
from ehtnn.errors import DataError
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS

_SECONDS = r"(\d{1,9}(?:[.,]\d+)?(?:[eE][+-]?0*\d)?)"
_REGION = re.compile(rf"{_SECONDS}\s+{_SECONDS}(?:\s+([^\t]*))?")
# With spaces for tabs and whole numbers, a line could be a transcript's offsets in samples, as TIMIT's are.
_SURELY_A_REGION = re.compile(
    rb"^ *(?:\d[\d.,eE+-]* *\t *\d[\d.,eE+-]*\s|\d+[.,]\d+ +\d+[.,]\d+ +[^\d\s-])", re.MULTILINE
)
_NAME_ENDING = re.compile(r"(?:[ ._-]labels?)?\.txt$")
_HEAD_BYTES, _LONGEST_LINE = 1_024, 131_072
_GAPS = "Audio outside the regions of a label file is not used. To use some, mark it _unknown_ or _silence_."


def read_file(path: Path) -> Corpus | None:
    """A label file, or a recording that has one. It is None for any other file."""
    if not (has_audio_suffix(path.name) or _is_label_file(path)):
        return None
    names = sorted(name for name in os.listdir(path.parent) if not name.startswith("."))
    pairs = _pairs(path.parent, [*filter(has_audio_suffix, names)], names)
    own = {text: audio for text, audio in pairs.items() if path.name in (text, audio)}
    return _read(path.parent, own) if own else None


def read_folder(folder: Folder) -> Corpus | None:
    """None if it holds no label file.

    Other audio is labelled by its folder, unless that folder has label files and is none of their labels.
    """
    if not (pairs := _pairs(folder.path, folder.files.audio, folder.files.others)):
        return None
    corpus, marked = _read(folder.path, pairs), set(pairs.values())
    labels = {*RESERVED_LABELS, NOISE_FOLDER, *(label_key(clip.label) for clip in corpus.clips)}
    with_files = {name.partition("/")[0] for name in marked if "/" in name}
    unclear = {top for top in with_files if label_key(label_of_folder(top)) not in labels}
    rest = folder.where(
        lambda x: x not in marked and x not in with_files and x.partition("/")[0] not in unclear
    )
    return joined([corpus, read_label_folders(rest)]) if rest.branches else corpus


def _is_label_file(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    # UTF-16 passes too, so that it is refused with the cause.
    return bool(_SURELY_A_REGION.search(head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe") + b"\n"))


def _pairs(root: Path, audio: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """The recording of each label file: the one with its name, or else the only one beside it."""
    texts = [name for name in others if name.lower().endswith(".txt") and _is_label_file(root / name)]
    named, beside, pairs = dict[str, str](), dict[str, list[str]](), {}
    for name in audio if texts else ():
        named.setdefault(name_key(name.rpartition(".")[0]), name)
        named[name_key(name)] = name
        beside.setdefault(name.rpartition("/")[0], []).append(name)
    for text in texts:
        key, near = name_key(text), beside.get(text.rpartition("/")[0], [])
        found = named.get(key.removesuffix(".txt")) or named.get(_NAME_ENDING.sub("", key))
        if found or len(near) == 1:
            pairs[text] = found or near[0]
        elif near:
            raise DataError(
                f"{root / text} is a label file, but no recording beside it has its name. "
                f"Name it after its recording, such as {Path(near[0]).stem}.txt."
            )
    return pairs


def _read(root: Path, pairs: Mapping[str, str]) -> Corpus:
    clips, unusable = list[Clip](), Counter[str]()
    for text, audio in pairs.items():
        # Regions of one recording share its room and voices, so they stay on one side of a split.
        group = speaker_in(audio) or f"recording {os.path.join(root.name, audio)}"
        for start, end, label in _regions(root / text):
            if start == end or not label:
                unusable["Point labels, which mark no region," if label else "Regions with no label"] += 1
            else:
                clips.append(Clip(str(root / audio), label, group, (start, end)))
    notes = [*(f"{what} were left out: {count}." for what, count in unusable.items()), _GAPS]
    return Corpus(clips, notes, annotations=[root / text for text in pairs])


def _regions(path: Path) -> Iterable[tuple[float, float, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                # A line that starts with a backslash gives the frequencies of the region before it.
                if not (line := line.strip()) or line.startswith("\\"):
                    continue
                match = _REGION.fullmatch(line)
                start, end = (float(x.replace(",", ".")) for x in match.group(1, 2)) if match else (1, 0)
                if not match or end < start:
                    raise DataError(
                        f"{path}, line {number}: give a start and a later end in seconds, and a label, "
                        "with a tab between them."
                    )
                yield start, end, " ".join((match[3] or "").rstrip("\0").split())
    except UnicodeError as error:
        raise DataError(f"{path} is not text in UTF-8. Save it as that.") from error
