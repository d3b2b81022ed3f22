"""Reading a bundle from a folder, a zip or bytes. Nothing in it runs, and nothing outside it is read."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import ehtnn_models
from ehtnn.audio.files import FilePath
from ehtnn.bundle.manifest import DataFile, KeywordSettings, Manifest, StageFile
from ehtnn.bundle.manifest_json import parse_manifest
from ehtnn.cache import cache_path
from ehtnn.errors import BundleError, suggestion

MANIFEST_NAME = "manifest.json"
NODES_NAME = "nodes.npz"
DEFAULT_MODEL = "commands"
SHIPPED_TRUNK = Path(ehtnn_models.__file__).parent / "trunk" / "pretrained"
MAX_MANIFEST_BYTES = 8 << 20
MAX_MODEL_BYTES = 1 << 30
_MAX_ZIP_EXPANSION = 200

Source: TypeAlias = FilePath | bytes
_Reader: TypeAlias = Callable[[str, int], bytes]
"""Takes a file's name and the most bytes that it may have."""


class Bundle:
    """An open bundle."""

    def __init__(self, read: _Reader) -> None:
        self._read = read
        self.manifest: Manifest = parse_manifest(read(MANIFEST_NAME, MAX_MANIFEST_BYTES))
        self._shipped = {
            file for x in self.manifest.stages.values() if x.shipped for file in x.files.values()
        }

    def stage_files(self, file_format: str) -> dict[str, bytes]:
        """Each stage's model in one format, checked against the manifest."""
        contents: dict[str, bytes] = {}
        room = MAX_MODEL_BYTES
        for name, stage in self.manifest.stages.items():
            contents[name] = self.checked(stage.files[file_format], room)
            room -= len(contents[name])
        return contents

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The weights of phrases and the tables of a grammar, if it has any."""
        proposer = self.manifest.proposer
        if not isinstance(proposer, KeywordSettings) or proposer.arrays is None:
            return {}
        return read_arrays(self.checked(proposer.arrays), proposer.arrays.path)

    def base(self) -> bytes | None:
        """The zipped bundle that its phrases were added to, if there is one."""
        manifest, proposer = self.manifest, self.manifest.proposer
        if not isinstance(proposer, KeywordSettings) or proposer.base is None:
            return None
        with open_bundle(content := self.checked(proposer.base)) as base:
            if not (
                base.manifest.can_be_base
                and base.manifest.sample_rate == manifest.sample_rate
                and {*base.manifest.event_labels} <= {*manifest.event_labels}
            ):
                raise BundleError(f"{proposer.base.path} is no model of this bundle's other words")
        return content

    def whole(self, manifest: Manifest, formats: Sequence[str]) -> tuple[Manifest, dict[str, bytes]]:
        """For a copy in these `formats` that needs no shipped file. `manifest` may leave stages out."""
        stages = {
            name: replace(stage, files={key: stage.files[key] for key in formats}, shipped=None)
            for name, stage in manifest.stages.items()
        }
        files: list[StageFile | DataFile] = [x for stage in stages.values() for x in stage.files.values()]
        if isinstance(manifest.proposer, KeywordSettings):
            files += filter(None, [manifest.proposer.arrays, manifest.proposer.base])
        logits = {key: rows for key, rows in manifest.self_test.logits.items() if key in formats}
        manifest = replace(manifest, stages=stages, self_test=replace(manifest.self_test, logits=logits))
        return manifest, {file.path: self.checked(file) for file in files}

    def checked(self, file: StageFile | DataFile, limit: int = MAX_MODEL_BYTES) -> bytes:
        content = (_folder_reader(SHIPPED_TRUNK) if file in self._shipped else self._read)(file.path, limit)
        if hashlib.sha256(content).hexdigest() != file.sha256:
            if file in self._shipped:
                raise BundleError(
                    "it needs the trunk of another release", "Copy it with that one's `ehtnn export`."
                )
            raise BundleError(f"{file.path} does not match its checksum")
        return content


def read_arrays(content: bytes, name: str) -> dict[str, NDArray[Any]]:
    """An `.npz` file's arrays. Nothing is unpickled, and it may expand no further than a zipped bundle."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            size = sum(member.file_size for member in stored.zip.infolist())
            _check_size(name, size, min(MAX_MODEL_BYTES, _MAX_ZIP_EXPANSION * len(content)))
            return {key: np.asarray(value) for key, value in stored.items()}
    except BundleError:
        raise
    except Exception as error:  # The zip, its codecs and NumPy's header parser share no type of error.
        raise BundleError(f"{name} holds no valid arrays ({error})") from error


def shipped_models() -> dict[str, Path]:
    manifests = Path(ehtnn_models.__file__).parent.glob(f"*/bundle/{MANIFEST_NAME}")
    return {path.parents[1].name: path.parent for path in sorted(manifests)}


@contextmanager
def open_bundle(source: Source) -> Iterator[Bundle]:
    if isinstance(source, bytes):
        with _zip_reader(io.BytesIO(source), len(source)) as read:
            yield Bundle(read)
        return
    path = _locate(source)
    try:
        if path.is_dir():
            yield Bundle(_folder_reader(path))
        else:
            with path.open("rb") as file, _zip_reader(file, path.stat().st_size) as read:
                yield Bundle(read)
    except OSError as error:
        raise BundleError(f"{error.filename}: {error.strerror}", "Check its permissions.") from error


def _locate(source: FilePath) -> Path:
    """A shipped model's name wins over a folder of that name, which is often the training data."""
    shipped = shipped_models()
    if isinstance(source, str) and source in shipped:
        return _built(source) if (shipped[source].parent / NODES_NAME).exists() else shipped[source]
    path = Path(source)
    for folder in (path, path / "model"):
        if os.path.lexists(folder / MANIFEST_NAME):
            return folder
    if path.name == MANIFEST_NAME and os.path.isfile(path):
        return path.parent
    if os.path.lexists(path.parent / MANIFEST_NAME) and path.suffix in (".tflite", ".onnx"):
        raise BundleError(f"{path} is only one node of a bundle", f"Give the folder, {path.parent}.")
    if os.path.isfile(path):
        return path
    unfinished = f"{path} has no {MANIFEST_NAME}, so it is no bundle and no finished run"
    problem = unfinished if os.path.lexists(path) else f"{path} does not exist"
    cure = f"Give a bundle's folder or zip, or a shipped model: {', '.join(shipped)}."
    raise BundleError(problem, f"{cure} {suggestion(str(source), [*shipped])}".rstrip())


def built_path(name: str) -> Path:
    """Where a shipped model that needs a download is built. Another release's nodes get another place."""
    nodes = (shipped_models()[name].parent / NODES_NAME).read_bytes()
    return cache_path("models") / f"{name}-{hashlib.sha256(nodes).hexdigest()[:12]}"


def _built(name: str) -> Path:
    if not (path := built_path(name)).exists():
        raise BundleError(
            f"{name} needs a pretrained encoder, which has not been downloaded",
            f"Run `ehtnn build {name}`, which needs the 'train' extra, or copy the bundle that it builds.",
        )
    return path


def _folder_reader(folder: Path) -> _Reader:
    def read(name: str, limit: int) -> bytes:
        path = folder / name
        if not path.is_file():
            raise BundleError(f"{name} is missing from {folder}")
        if path.resolve().parent != folder.resolve():
            raise BundleError(f"{name} is a link that leads out of {folder}", "Copy the file itself there.")
        _check_size(name, path.stat().st_size, limit)
        return path.read_bytes()

    return read


@contextmanager
def _zip_reader(file: IO[bytes], zip_size: int) -> Iterator[_Reader]:
    import zipfile
    import zlib

    def read(name: str, limit: int) -> bytes:
        member = members.get(prefix + name)
        if member is None:
            raise BundleError(f"{name} is missing from the zip")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.flag_bits & 1:
            raise BundleError(f"{name} is encrypted or oddly compressed", "Make an ordinary zip.")
        _check_size(name, member.file_size, min(limit, _MAX_ZIP_EXPANSION * zip_size))
        with archive.open(member) as content:
            return content.read(member.file_size)

    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.filename: member for member in archive.infolist()}
            # People zip the folder as often as they zip its contents.
            manifests = [name for name in members if name.rpartition("/")[2] == MANIFEST_NAME]
            if len(manifests) > 1:
                raise BundleError("the zip holds several bundles", "Zip one of them.")
            prefix = manifests[0].removesuffix(MANIFEST_NAME) if manifests else ""
            yield read
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise BundleError(f"it is neither a folder nor a whole zip ({error})") from error


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise BundleError(f"{name} has {size:,} bytes, over the limit of {limit:,}")
