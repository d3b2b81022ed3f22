"""Finding the audio files in a folder, and accounting for everything else in it."""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".flac"}
    | {".mp3", ".mp2", ".mpga", ".ogg", ".oga", ".opus"}
    # These need the `formats` extra. Phones save sound in video containers too.
    | {".m4a", ".m4b", ".m4r", ".aac", ".mp4", ".m4v", ".mov", ".qta", ".3gp", ".3gpp", ".3ga", ".3g2"}
    | {".webm", ".weba", ".mka", ".mkv", ".amr", ".awb", ".wma", ".wmv", ".avi", ".ogv", ".spx"}
)
_SYSTEM_FILES = re.compile(r"\._.*|\.DS_Store|__MACOSX|Thumbs\.db|desktop\.ini", re.DOTALL)
_MOST_SUFFIXES = 6

log = logging.getLogger("ehtnn")


class Listing(NamedTuple):
    """All that a folder holds, at any depth. Names are relative to it, with forward slashes."""

    audio: list[str]
    """A folder that may not be opened is here too, so that reading it reports the cause."""
    others: list[str]
    """Files without an audio suffix."""
    hidden: list[str]
    """Files and folders whose names start with a dot. Such folders are not entered."""
    folders: list[str]
    links: dict[str, str]
    """Links that were not followed, each with the name under which its folder is already listed."""


def has_audio_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def list_folder(folder: Path) -> Listing:
    """Sorted, with a folder's files before its subfolders. What file managers leave behind is omitted.

    Links are followed last and each folder is listed once, so a link never takes a real folder's place.
    """
    listing, waiting = Listing([], [], [], [], {}), deque([""])
    seen = dict.fromkeys(map(str, Path(os.path.realpath(folder)).parents), "")
    audio: dict[str, list[str]] = {}
    while waiting:
        name = waiting.popleft()
        path, prefix = os.path.join(folder, name) if name else str(folder), name and f"{name}/"
        if (real := os.path.realpath(path)) in seen:
            listing.links[name] = seen[real]
            continue
        seen[real], audio[name] = name, []
        try:
            with os.scandir(path) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except PermissionError:
            audio[name].append(name)
            continue
        for entry in entries:
            if _SYSTEM_FILES.fullmatch(entry.name):
                continue
            if entry.name.startswith("."):
                listing.hidden.append(prefix + entry.name)
            elif entry.is_symlink() and os.path.isdir(entry):
                waiting.append(prefix + entry.name)
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft(prefix + entry.name)
            else:
                (audio[name] if has_audio_suffix(entry.name) else listing.others).append(prefix + entry.name)
    for name in sorted(audio, key=lambda name: name.split("/")):
        listing.audio.extend(audio[name])
        listing.folders.extend([name] if name else [])
    listing.others.sort()
    return listing


def audio_files(folder: Path) -> list[Path]:
    """The audio files in a folder, at any depth and sorted. How many others it holds is logged."""
    if not os.path.isdir(folder):
        return []
    listing = list_folder(folder)
    if listing.audio and (rest := [*listing.others, *listing.hidden]):
        log.info(
            "Left out of %r, as hidden or not audio: %d (%s).", str(folder), len(rest), suffixes_of(rest)
        )
    return [folder / name for name in listing.audio]


def suffixes_of(names: Iterable[str]) -> str:
    """The commonest suffixes among some files, for a message that must not name the files."""
    found = (re.search(r"\.[a-z0-9]{1,7}$", os.path.basename(name)[1:].lower()) for name in names)
    counts = Counter(match[0] if match else "no suffix" for match in found)
    return ", ".join(suffix for suffix, _ in counts.most_common(_MOST_SUFFIXES))
