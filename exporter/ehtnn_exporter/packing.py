"""Packing a finished bundle again, which needs no Keras."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ehtnn.audio.files import FilePath
from ehtnn.bundle.atomic import replacing
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.reader import open_bundle
from ehtnn.bundle.writer import BUNDLE_FILES, write_bundle
from ehtnn.errors import ExportError


def repack(
    source: FilePath,
    target: Path,
    formats: Sequence[str],
    change: Callable[[Manifest], Manifest],
    overwrite: bool,
) -> None:
    """Copy a bundle with only these `formats` (or all), after a `change` to its manifest.

    `target` is a folder or a zip. Raises `ExportError` if the bundle lacks one of the formats, or
    `target` must not be replaced.
    """
    with open_bundle(source) as bundle:
        manifest = change(bundle.manifest)
        formats = formats or manifest.formats
        if missing := sorted(set(formats) - set(manifest.formats)):
            raise ExportError(
                f"{source} has no {missing[0]} files, and no networks to convert. Make it again."
            )
        manifest, files = bundle.whole(manifest, formats)
    with replacing(target, BUNDLE_FILES, overwrite) as new:
        write_bundle(manifest, files, new, as_zip=target.suffix.lower() == ".zip")
