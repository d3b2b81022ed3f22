"""A shipped model on a pretrained encoder. The package has its nodes, and `ehtnn build` adds the rest."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.bundle.reader import MANIFEST_NAME, NODES_NAME
from ehtnn_trainer.encoders.checkpoint import find_checkpoint

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained

_CHECK_SECONDS, _CHECK_CLIPS = 4, 12


def save_nodes(trained: "Trained", folder: Path) -> None:
    """A model's manifest and its own weights, without the encoder's."""
    own = [name for name, stage in trained.manifest.stages.items() if not stage.hub]
    arrays = {
        f"{name}/{i}": array for name in own for i, array in enumerate(trained.networks[name].get_weights())
    }
    np.savez_compressed(folder / NODES_NAME, allow_pickle=False, **arrays)
    (folder / "bundle").mkdir(exist_ok=True)
    (folder / "bundle" / MANIFEST_NAME).write_text(dump_manifest(trained.manifest), "utf-8")


def load_nodes(folder: Path) -> "Trained":
    """With the encoder, which is downloaded if need be. Synthetic speech checks the export."""
    from ehtnn.audio.files import read_audio
    from ehtnn.inference.router import route
    from ehtnn_exporter.reference import float_logits
    from ehtnn_exporter.trained import CheckClip, Trained
    from ehtnn_trainer.augment.negatives import OTHER_WORDS
    from ehtnn_trainer.encoders.nodes import ENCODER_LAYERS, node_network
    from ehtnn_trainer.encoders.whisper import ENCODER, pooled_encoder

    manifest = parse_manifest((folder / "bundle" / MANIFEST_NAME).read_bytes())
    checkpoint = find_checkpoint(manifest.provenance["recipe"]["encoder"])
    numbers = manifest.provenance[ENCODER_LAYERS]
    networks = {ENCODER: pooled_encoder(checkpoint, range(numbers[0] - 1, numbers[-1]))}
    with np.load(folder / NODES_NAME) as stored:
        for name in manifest.stages.keys() - {ENCODER}:
            networks[name] = node_network(name, *(stored[f"{name}/{i}"] for i in range(3)))
    trained, size = Trained(manifest, networks), _CHECK_SECONDS * manifest.sample_rate
    sounds = read_audio(OTHER_WORDS, manifest.sample_rate)[: _CHECK_CLIPS * size].reshape(-1, size)
    labels = [route(manifest.trees, row.__getitem__).label for row in float_logits(trained, sounds)]
    return replace(trained, check_clips=[*map(CheckClip, sounds, labels)])
