"""Finding the audio files in a folder."""

import os
from pathlib import Path

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".rf64", ".w64"}
    | {".m4a", ".aac", ".webm"}
)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def has_audio_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def audio_files(folder: Path) -> list[Path]:
    """At any depth, sorted. Links are followed, each folder once.

    A folder that may not be opened is listed as if it were a file, so that reading it reports the cause.
    """
    found: list[Path] = []
    seen: set[str] = set()

    def note(error: OSError) -> None:
        if isinstance(error, PermissionError):
            found.append(Path(error.filename))

    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        place = Path(parent)
        found += (place / name for name in sorted(names) if has_audio_suffix(name) and not is_hidden(name))
    return found
