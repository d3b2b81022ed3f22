"""Convert every stage, write the bundle, and score the written files through the runtime."""

import hashlib
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import keras
import numpy as np

import ehtnn
from ehtnn.audio.samples import Floats
from ehtnn.bundle.atomic import replacing
from ehtnn.bundle.manifest import FromStage, Manifest, SelfTest, Stage, StageFile
from ehtnn.bundle.manifest_json import rounded
from ehtnn.bundle.self_test import self_test_sound
from ehtnn.bundle.writer import BUNDLE_FILES, write_bundle
from ehtnn.errors import ExportError, UsageError
from ehtnn.inference.engines import choose_engine
from ehtnn.model import Model
from ehtnn_exporter.conversion.calibration import stage_inputs
from ehtnn_exporter.conversion.converters import convert, quietly
from ehtnn_exporter.conversion.fidelity import Fidelity, Logits, clip_logits, compare, likeliest_culprit
from ehtnn_exporter.options import FLOAT32, FORMATS, INT8, INT8_WEIGHTS, PRECISIONS
from ehtnn_exporter.progress import progress
from ehtnn_exporter.reference import float_logits
from ehtnn_exporter.trained import Trained

# Processors round int8 sums differently, by a step or two. A broken kernel is out by far more.
_SELF_TEST_TOLERANCE = 0.5
_SELF_TEST_RELATIVE_TOLERANCE = 0.15

log = logging.getLogger("ehtnn.exporter")


@dataclass(frozen=True)
class _Converted:
    content: bytes
    precision: str


_Files = Mapping[str, Mapping[str, _Converted]]
"""By format, then by stage."""


def export(
    trained: Trained,
    target: Path,
    *,
    formats: Sequence[str] = FORMATS,
    precision: str = INT8,
    overwrite: bool = False,
) -> dict[str, Fidelity]:
    """Write a bundle to a folder, or to a zip if `target` ends in .zip, and say how faithful it is.

    A stage that int8 harms is kept in float32, with a warning. If even that does not match the Keras
    networks, nothing is written.
    """
    if not formats or not set(formats) <= set(FORMATS) or precision not in PRECISIONS:
        raise UsageError(f"The formats are {FORMATS}, and the precisions are {PRECISIONS}.")
    if not trained.check_clips:
        raise UsageError("Export needs labelled clips to check the bundle with.")
    if keras.backend.backend() != "tensorflow":
        raise ExportError("Only TensorFlow can export. Run `ehtnn export` with KERAS_BACKEND=tensorflow.")
    with replacing(target, BUNDLE_FILES, overwrite) as new:
        with quietly():
            precisions = _precisions(trained.manifest, precision)
            calibration = stage_inputs(trained.without_deep_stages()) if INT8 in precisions.values() else {}
            reference: list[Logits] = [*float_logits(trained, (clip.samples for clip in trained.check_clips))]
        files, fidelity = {}, {}
        for name in dict.fromkeys(formats):
            files[name], fidelity[name] = _export_format(trained, name, precisions, calibration, reference)
        checks = {name: rounded(asdict(item)) for name, item in fidelity.items()}
        manifest = replace(trained.manifest, provenance={**trained.manifest.provenance, "export": checks})
        _write(manifest, files, new, as_zip=target.suffix.lower() == ".zip")
        for name in files:
            ehtnn.load(new, engine=choose_engine([name]).name)
    return fidelity


def _precisions(manifest: Manifest, wanted: str) -> dict[str, str]:
    """A pretrained encoder does not survive int8 activations, and the heads on it are too small to matter."""

    def precision(stage: Stage) -> str:
        if isinstance(stage.input, FromStage):
            parent = manifest.stages[stage.input.stage]
            return FLOAT32 if parent.hub or parent.state else precision(parent)
        return INT8_WEIGHTS if stage.hub and wanted == INT8 else wanted

    return {name: precision(stage) for name, stage in manifest.stages.items()}


def _export_format(
    trained: Trained,
    file_format: str,
    precisions: Mapping[str, str],
    calibration: Mapping[str, Sequence[Floats]],
    reference: list[Logits],
) -> tuple[dict[str, _Converted], Fidelity]:
    files = {
        stage: _convert(trained, stage, file_format, precisions[stage], calibration.get(stage, ()))
        for stage in progress(trained.manifest.stages, f"Exporting {file_format}", unit="stage")
    }
    truth = [clip.label for clip in trained.check_clips]
    while True:
        with tempfile.TemporaryDirectory() as scratch:
            _write(trained.manifest, {file_format: files}, Path(scratch, "bundle"), as_zip=False)
            model = ehtnn.load(Path(scratch, "bundle"))
        fidelity = compare(trained.manifest, truth, reference, clip_logits(model, trained.check_clips))
        damage = "; ".join(fidelity.damage())
        if not damage:
            return files, fidelity
        suspects = [
            stage for stage, file in files.items() if file.precision != FLOAT32 and stage in trained.networks
        ]
        if not suspects:
            raise ExportError(
                f"Even in float32 the {file_format} files differ from the trained model: {damage}. "
                "Nothing was written. Try the other format, or a network of ordinary layers."
            )
        culprit = likeliest_culprit(trained.manifest, fidelity, suspects)
        log.warning(
            "Int8 harms the %s model (%s), so stage %s stays in float32.", file_format, damage, culprit
        )
        files[culprit] = _convert(trained, culprit, file_format, FLOAT32, ())


def _convert(
    trained: Trained, stage: str, file_format: str, precision: str, calibration: Sequence[Floats]
) -> _Converted:
    if stage not in trained.networks:
        file = trained.manifest.stages[stage].files[file_format]
        return _Converted(trained.files[file.path], file.precision)
    try:
        content = convert(trained.networks[stage], file_format, precision, calibration)
    except OSError:
        raise
    except Exception as error:  # The converters' exceptions have no common root.
        raise ExportError(
            f"Stage {stage} does not convert to {file_format} ({str(error)[:400]}). "
            "Try --precision float32, or the other format."
        ) from error
    if precision == INT8 and not _runs(content, file_format, calibration[0]):
        log.warning(
            "The engine refuses stage %s in int8, so its %s file stays in float32.", stage, file_format
        )
        return _convert(trained, stage, file_format, FLOAT32, ())
    return _Converted(content, precision)


def _runs(content: bytes, file_format: str, tensor: Floats) -> bool:
    """A layer whose units are all dead has a range of zero, and XNNPACK has no kernel for such a scale."""
    try:
        choose_engine([file_format]).open(content)(tensor)
    except RuntimeError:
        return False
    return True


def _write(manifest: Manifest, files: _Files, path: Path, *, as_zip: bool) -> None:
    contents: dict[str, bytes] = {}
    stages = {}
    for index, (name, stage) in enumerate(manifest.stages.items()):
        records = {}
        for file_format, converted in files.items():
            file = converted[name]
            file_name = stage.files[file_format].path if stage.files else f"stage{index}.{file_format}"
            contents[file_name] = file.content
            records[file_format] = StageFile(
                file_name, hashlib.sha256(file.content).hexdigest(), file.precision
            )
        stages[name] = replace(stage, files=records)
    complete = replace(manifest, stages=stages, self_test=_self_test(manifest, files))
    write_bundle(complete, contents, path, as_zip=as_zip)


def _self_test(manifest: Manifest, files: _Files) -> SelfTest:
    def logits_in(file_format: str) -> dict[str, list[float]]:
        engine = choose_engine([file_format])
        model = Model(manifest, lambda stage: engine.open(files[file_format][stage].content), engine.name)
        return rounded(model.all_logits([self_test_sound(manifest)]))

    logits = {file_format: logits_in(file_format) for file_format in files}
    largest = np.max([np.abs(row).max() for nodes in logits.values() for row in nodes.values()])
    if not np.isfinite(largest):
        raise ExportError("The network gives NaN, so nothing was written. Train with a lower learning rate.")
    tolerance = max(_SELF_TEST_TOLERANCE, _SELF_TEST_RELATIVE_TOLERANCE * largest)
    return replace(manifest.self_test, tolerance=round(float(tolerance), 2), logits=logits)
