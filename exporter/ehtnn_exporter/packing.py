"""Packing a finished bundle again, which needs no Keras."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import ehtnn
from ehtnn.bundle.atomic import replacing
from ehtnn.bundle.reader import MANIFEST_NAME, open_bundle
from ehtnn.bundle.writer import BUNDLE_FILES, write_bundle
from ehtnn.errors import ExportError
from ehtnn.inference.engines import choose_engine


def repack(
    source: Path, target: Path, formats: Sequence[str], label_mix: Mapping[str, float], overwrite: bool
) -> None:
    """Copy a bundle's folder with only these `formats` (or all), and any new label mix.

    `target` is a folder or a zip. Raises `ExportError` if the bundle lacks one of the formats, or
    `target` must not be replaced.
    """
    with open_bundle(source) as bundle:
        manifest = bundle.manifest.with_label_mix(label_mix) if label_mix else bundle.manifest
    formats = formats or manifest.formats
    if missing := sorted(set(formats) - set(manifest.formats)):
        raise ExportError(f"{source} has no {missing[0]} files, and no networks to convert. Train it again.")
    unwanted, stages = {MANIFEST_NAME}, {}
    for name, stage in manifest.stages.items():
        unwanted |= {file.path for key, file in stage.files.items() if key not in formats}
        stages[name] = replace(stage, files={key: stage.files[key] for key in formats})
    logits = {key: rows for key, rows in manifest.self_test.logits.items() if key in formats}
    manifest = replace(manifest, stages=stages, self_test=replace(manifest.self_test, logits=logits))
    own = [path for path in sorted(source.iterdir()) if re.fullmatch(BUNDLE_FILES, path.name)]
    with replacing(target, BUNDLE_FILES, overwrite) as new:
        files = {path.name: path.read_bytes() for path in own if path.name not in unwanted}
        write_bundle(manifest, files, new, as_zip=target.suffix.lower() == ".zip")
        for name in formats:
            ehtnn.load(new, engine=choose_engine([name]).name)
