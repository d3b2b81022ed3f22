"""Transcribed speech in LibriSpeech's layout, in Kaldi's, or as a `path,text` table."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ehtnn.corpora.rows import open_table
from ehtnn.errors import DataError


class Utterance(NamedTuple):
    path: Path
    text: str
    speaker: str
    """With no speaker ids, each recording counts as its own speaker."""
    span: tuple[float, float] | None = None
    """Seconds into the recording, if the utterance is only a part of it."""


def read_transcripts(source: Path) -> list[Utterance]:
    """Every utterance of a table, or of all the corpora under a folder. Raises DataError if there is none."""
    if not source.exists():
        raise DataError(f"{source} does not exist. Check the path.")
    if source.is_file():
        found = [*_table(source)]
    else:
        found = [
            *(item for listing in sorted(source.rglob("*.trans.txt")) for item in _librispeech(listing)),
            *(item for listing in sorted(source.rglob("wav.scp")) for item in _kaldi(listing.parent)),
        ]
    if not found:
        raise DataError(
            f"{source} has no transcripts. Give a folder with LibriSpeech's *.trans.txt files or Kaldi's "
            "wav.scp and text, or a table with the columns path and text."
        )
    return found


def _table(path: Path) -> Iterator[Utterance]:
    for block in open_table(path).blocks(("path", "text")):
        for name, text, speaker in zip(block["path"], block["text"], block["speaker"], strict=True):
            file = path.parent / name.replace("\\", "/")
            yield Utterance(file, text, speaker or name)


def _librispeech(listing: Path) -> Iterator[Utterance]:
    for key, text in _by_key(listing).items():
        yield Utterance(listing.with_name(f"{key}.flac"), text, key.partition("-")[0])


def _kaldi(folder: Path) -> Iterator[Utterance]:
    recordings, texts = _by_key(folder / "wav.scp"), _by_key(folder / "text")
    speakers, segments = (
        _by_key(path) if path.exists() else {} for path in (folder / "utt2spk", folder / "segments")
    )
    for key, text in texts.items():
        try:
            recording, *times = segments.get(key, key).split()
            name, span = recordings[recording], (float(times[0]), float(times[1])) if times else None
        except (KeyError, ValueError, IndexError) as error:
            raise DataError(f"{folder}: utterance {key} has no valid line in wav.scp or segments.") from error
        if name.endswith("|"):
            raise DataError(f"{folder / 'wav.scp'} holds commands, which are never run. List audio files.")
        # Paths start wherever Kaldi's scripts were run, which is some folder above this one.
        homes = (home / name for home in (folder, *folder.resolve().parents))
        yield Utterance(next(filter(Path.exists, homes), folder / name), text, speakers.get(key, key), span)


def _by_key(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise DataError(f"{path} cannot be read as text in UTF-8 ({error}).") from error
    return {words[0]: "".join(words[1:]).strip() for line in lines if (words := line.split(maxsplit=1))}
