"""Writing a bundle's files."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.manifest_json import dump_manifest
from ehtnn.bundle.reader import MANIFEST_NAME

BUNDLE_FILES = r"manifest\.json|(stage\d+|trunk)\.(tflite|onnx)|arrays\.npz"


def write_bundle(manifest: Manifest, files: Mapping[str, bytes], path: Path, *, as_zip: bool) -> None:
    """To a new folder or zip. `files` are the contents of those that the manifest names."""
    contents = {**files, MANIFEST_NAME: dump_manifest(manifest).encode()}
    if as_zip:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
    else:
        path.mkdir()
        for name, content in contents.items():
            (path / name).write_bytes(content)
