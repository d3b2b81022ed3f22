"""A trained float model, and its folder in a run. This is all that export needs."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import keras
import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.atomic import replacing
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.bundle.reader import MANIFEST_NAME, open_bundle
from ehtnn.errors import BundleError, ExportError
from ehtnn_exporter.options import FLOAT_FILES

_CLIPS_NAME = "check-clips.npz"


@dataclass(frozen=True)
class CheckClip:
    """Labelled audio at the model's rate, to calibrate quantisation with and to measure its harm."""

    samples: Floats
    label: str


@dataclass(frozen=True)
class Trained:
    manifest: Manifest
    networks: Mapping[str, keras.Model]
    """One for each stage. It takes one tensor, and gives the stage's outputs in the manifest's order."""
    check_clips: Sequence[CheckClip] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """By name, for the stages that come converted, as the trunk does. Those have `files` and no network."""

    def without_deep_stages(self) -> "Trained":
        return replace(self, manifest=self.manifest.without_deep_stages())


def save_trained(trained: Trained, folder: Path) -> None:
    """Write a new `folder`, whole or not at all."""
    clips = trained.check_clips
    with replacing(folder, FLOAT_FILES, overwrite=False) as new:
        new.mkdir()
        (new / MANIFEST_NAME).write_text(dump_manifest(trained.manifest), "utf-8")
        for index, stage in enumerate(trained.manifest.stages):
            if stage in trained.networks:
                trained.networks[stage].save(new / f"stage{index}.keras")
        for name, content in trained.files.items():
            (new / name).write_bytes(content)
        np.savez(
            new / _CLIPS_NAME,
            samples=np.concatenate([clip.samples for clip in clips], dtype=np.float16),
            lengths=[len(clip.samples) for clip in clips],
            labels=[clip.label for clip in clips],
        )


def load_manifest(folder: Path) -> Manifest:
    """From a run's `float` folder. Raises `ExportError` if it is missing or damaged."""
    with _reading(folder):
        return parse_manifest((folder / MANIFEST_NAME).read_bytes())


def load_trained(folder: Path) -> Trained:
    """From a run's `float` folder. Raises `ExportError` if a file is missing or damaged."""
    manifest = load_manifest(folder)
    with _reading(folder):
        networks = {
            name: keras.saving.load_model(folder / f"stage{index}.keras", compile=False)
            for index, (name, stage) in enumerate(manifest.stages.items())
            if not stage.files
        }
        with open_bundle(folder) as bundle:
            files = {
                x.path: bundle.checked(x) for stage in manifest.stages.values() for x in stage.files.values()
            }
        with (folder / _CLIPS_NAME).open("rb") as file, np.load(file) as stored:
            samples = np.split(stored["samples"].astype(np.float32), np.cumsum(stored["lengths"])[:-1])
            clips = [CheckClip(*pair) for pair in zip(samples, stored["labels"].tolist(), strict=True)]
    return Trained(manifest, networks, clips, files)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except BundleError as error:
        is_newer = error.args[1].startswith("Upgrade")
        cure = error.args[1] if is_newer else "Restore it, or train again."
        raise ExportError(f"Cannot read the run in {folder}: {error.args[0]}. {cure}") from error
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ExportError(
            f"A file in {folder} is missing or damaged. Restore it, or train again. The cause: {error}"
        ) from error
