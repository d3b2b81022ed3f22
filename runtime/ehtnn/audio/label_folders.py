"""A folder for each label: the folders' names, and writing a recording into one."""

import io
import re
from itertools import count
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import soundfile

from ehtnn.audio.samples import Floats
from ehtnn.writing import write_bytes

# What some file system refuses, and what would hide a folder or lead out of it.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|%(?=[0-9A-Fa-f]{2})|^[. ]|[. ]$|^_(?=_MACOSX$)')


def folder_name(label: str) -> str:
    """The label, with percent-encoding for what a folder's name cannot safely hold."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label)


def label_of_folder(name: str) -> str:
    """A name that `folder_name` could not have written is the label itself."""
    return unquote(name) if folder_name(unquote(name)) == name else name


def write_recording(root: Path, label: str, stem: str, samples: Floats, sample_rate: int) -> Path:
    """Under the first free number, so that nothing is replaced. Only its owner can open a new `root`."""
    root.mkdir(0o700, parents=True, exist_ok=True)
    (folder := root / folder_name(label)).mkdir(exist_ok=True)
    path = next(path for number in count() if not (path := folder / f"{stem}_{number}.wav").exists())
    write_bytes(path, wav_bytes(samples, sample_rate))
    return path


def wav_bytes(samples: Floats, sample_rate: int) -> bytes:
    soundfile.write(content := io.BytesIO(), np.clip(samples, -1, 1), sample_rate, "PCM_16", format="WAV")
    return content.getvalue()
