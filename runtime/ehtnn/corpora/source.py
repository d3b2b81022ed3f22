"""A folder that is being read as a corpus, and matching the paths that tables give to real files."""

import os
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ehtnn.audio.finding import Listing


@dataclass(frozen=True)
class Folder:
    """A folder with its listing, so that the disk is walked once whichever layout it has."""

    path: Path
    files: Listing

    @cached_property
    def prefix(self) -> str:
        """Before a name from the listing, it makes a path. That is much faster than a `Path` for each."""
        return os.path.join(self.path, "") if self.path.parts else ""

    @cached_property
    def branches(self) -> dict[str, set[str]]:
        """Each subfolder that holds audio, with those inside it that do. "" stands for its own files."""
        found: dict[str, set[str]] = {}
        for parent in dict.fromkeys(name.rpartition("/")[0] for name in self.files.audio):
            top, _, rest = parent.partition("/")
            if top:
                found.setdefault(top, set()).add(rest.partition("/")[0])
        return found

    def inside(self, name: str) -> "Folder":
        """One of its subfolders."""
        cut = len(name) + 1
        return Folder(self.path / name, self._mapped(lambda x: x[cut:] if x[:cut] == f"{name}/" else ""))

    def where(self, is_kept: Callable[[str], bool]) -> "Folder":
        """As if it held only the files and folders whose relative names pass."""
        return Folder(self.path, self._mapped(lambda name: name if is_kept(name) else ""))

    def unused(self, names: Iterable[str], used: Iterable[str | Path]) -> list[str]:
        """Those of its files that none of the paths in `used` leads to."""
        paths = set(map(str, used))
        if not (rest := [name for name in names if self.prefix + name not in paths]):
            return []
        real_folder = cache(os.path.realpath)

        def real(path: str) -> tuple[str, str]:
            parent, _, name = path.replace(os.sep, "/").rpartition("/")
            return real_folder(parent), name

        reached = set(map(real, paths))
        return [name for name in rest if real(self.prefix + name) not in reached]

    def _mapped(self, new_name: Callable[[str], str]) -> Listing:
        audio, others, hidden, folders = ([*filter(None, map(new_name, names))] for names in self.files[:4])
        links = {new_name(link): new_name(to) for link, to in self.files.links.items() if new_name(link)}
        return Listing(audio, others, hidden, folders, links)


def name_key(name: str) -> str:
    """Equal for names that macOS or Windows would take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


class Spellings:
    """Finds a file whose name differs from a table's in Unicode form or letter case.

    A table that was written on macOS or Windows works there either way, and so should work everywhere.
    """

    def __init__(self) -> None:
        self._entries = cache(self._list)

    def on_disk(self, path: str) -> str:
        """The path as the disk spells it, or as it was given if no file matches."""
        parent, slash, name = path.rpartition("/")
        if not parent:
            return path
        prefix, names, by_key = self._entries(parent + slash)
        return prefix + (name if name in names or not names else by_key().get(name_key(name), name))

    def _list(self, prefix: str) -> tuple[str, set[str], Callable[[], dict[str, str]]]:
        names: set[str] = set()
        with suppress(OSError, ValueError, RecursionError):
            prefix = prefix if os.path.isdir(prefix) else f"{self.on_disk(prefix[:-1])}/"
            names.update(os.listdir(prefix))
        return prefix, names, cache(lambda: {name_key(name): name for name in sorted(names)})
