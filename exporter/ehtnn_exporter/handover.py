"""Export from any Keras back end. A process keeps its back end, and only TensorFlow's can export."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import keras

from ehtnn.errors import ExportError
from ehtnn_exporter.options import FLOAT_FOLDER
from ehtnn_exporter.trained import Trained, save_trained

log = logging.getLogger("ehtnn.exporter")


def export_from_any_back_end(trained: Trained, bundle: Path, formats: Sequence[str], overwrite: bool) -> None:
    """Write an int8 bundle, in a second process if need be. Raises `ExportError`."""
    if keras.backend.backend() == "tensorflow":
        from ehtnn_exporter.export import export

        for name, check in export(trained, bundle, formats=formats, overwrite=overwrite).items():
            share = 100 * check.agreement
            log.info(
                "The %s files give the float model's label on %.1f%% of %d clips.", name, share, check.clips
            )
        return
    if not find_spec("tensorflow"):
        raise ExportError("Export needs TensorFlow. Copy the run to a machine that has it.")
    with tempfile.TemporaryDirectory(prefix=".export-", dir=bundle.parent) as run:
        save_trained(trained, Path(run, FLOAT_FOLDER))
        options = [
            f"--output={bundle}",
            *(f"--format={name}" for name in formats),
            *["--overwrite"] * overwrite,
        ]
        result = subprocess.run(
            [sys.executable, "-m", "ehtnn", "export", *options, "--", run],
            env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
        )
    if result.returncode:
        raise ExportError(
            f"Export under TensorFlow failed: {result.stderr.rpartition('Error: ')[2].strip()[-600:]}"
        )
