"""Writing a bundle's files."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.manifest_json import dump_manifest
from ehtnn.bundle.reader import MANIFEST_NAME

BUNDLE_FILES = r"manifest\.json|(stage\d+|trunk)\.(tflite|onnx)|arrays\.npz|base\.zip"


def write_bundle(manifest: Manifest, files: Mapping[str, bytes], path: Path, *, as_zip: bool) -> None:
    """To a new folder or zip. `files` are the contents of those that the manifest names."""
    if as_zip:
        path.write_bytes(zipped(manifest, files))
    else:
        path.mkdir()
        for name, content in _contents(manifest, files).items():
            (path / name).write_bytes(content)


def zipped(manifest: Manifest, files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in _contents(manifest, files).items():
            archive.writestr(name, member)
    return content.getvalue()


def _contents(manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {**files, MANIFEST_NAME: dump_manifest(manifest).encode()}
