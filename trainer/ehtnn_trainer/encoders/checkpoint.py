"""Finding a Whisper checkpoint, on the Hugging Face hub or in a folder. Only its files are downloaded."""

import hashlib
import json
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ehtnn.bundle.manifest import Hub
from ehtnn.errors import missing_extra, nearest
from ehtnn.frontend import FrontEnd
from ehtnn.settings_file import read_settings
from ehtnn_trainer.errors import RecipeError

# Pinned, since nodes that were trained on one revision's features are wrong for another's.
ENCODERS = {
    "whisper-tiny": Hub("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"),
    "whisper-base": Hub("openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb"),
    "whisper-small": Hub("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d"),
}
LOCAL_FOLDER = "a local folder"
SHIPPED_TRUNK = "trunk"
"""The name by which a recipe asks for the shipped streaming trunk."""
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    hub: Hub
    weights: Path
    layers: int
    heads: int
    bands: int

    @property
    def frontend(self) -> FrontEnd:
        return FrontEnd(16_000, 400, 160, self.bands, 0.0, 8e3, "slaney", "slaney", "reflect", "log10", 1e-10)


def known_encoder(name: str) -> Hub | None:
    return ENCODERS.get(name.strip().casefold().removeprefix("openai/"))


def find_unless_trunk(name: str) -> Checkpoint | None:
    """For a setting that also takes `SHIPPED_TRUNK`, which gives None."""
    return None if name == SHIPPED_TRUNK else find_checkpoint(name)


def find_checkpoint(name: str) -> Checkpoint:
    """`name` is one of `ENCODERS`, or a folder in the layout of their repositories."""
    if not find_spec("huggingface_hub") or not find_spec("safetensors"):
        raise missing_extra("train", "An encoder")
    if hub := known_encoder(name):
        return _read(_download(hub, _CONFIG), _download(hub, _WEIGHTS), hub)
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise RecipeError(f"There is no encoder or folder {name!r}. {nearest(name, list(ENCODERS))}")
    for file in (_CONFIG, _WEIGHTS):
        if not (folder / file).is_file():
            raise RecipeError(f"{folder} has no {file}. Give a Whisper model in Hugging Face's layout.")
    with (folder / _WEIGHTS).open("rb") as weights:
        hub = Hub(LOCAL_FOLDER, hashlib.file_digest(weights, "sha256").hexdigest())
    return _read(folder / _CONFIG, folder / _WEIGHTS, hub)


def _download(hub: Hub, file: str) -> Path:
    """A pinned revision that is already in the hub's cache needs no network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(hub.name, file, revision=hub.revision, token=False))
    except Exception as error:  # The hub's, the HTTP client's and the disk's errors have no common root.
        raise RecipeError(
            f"Cannot download {hub.name} ({str(error).strip().splitlines()[0][:200]}). Check the network, "
            f"or give a folder that holds its {_CONFIG} and {_WEIGHTS}."
        ) from error


def _read(config_file: Path, weights: Path, hub: Hub) -> Checkpoint:
    try:
        config = json.loads(read_settings(config_file))
        sizes = [int(config[key]) for key in ("encoder_layers", "encoder_attention_heads", "num_mel_bins")]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise RecipeError(f"{config_file} does not describe a Whisper model. Give one that does.") from error
    return Checkpoint(hub, weights, *sizes)
