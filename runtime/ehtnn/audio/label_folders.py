"""The name of the folder that holds a label's recordings."""

import re
from urllib.parse import unquote

# What some file system refuses, and what would hide a folder or lead out of it.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|%(?=[0-9A-Fa-f]{2})|^[. ]|[. ]$|^_(?=_MACOSX$)')


def folder_name(label: str) -> str:
    """The label, with percent-encoding for what a folder's name cannot safely hold."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label)


def label_of_folder(name: str) -> str:
    """A name that `folder_name` could not have written is the label itself."""
    return unquote(name) if folder_name(unquote(name)) == name else name
