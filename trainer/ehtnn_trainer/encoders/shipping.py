"""A shipped model on a pretrained encoder. The package has its nodes, and `ehtnn build` adds the rest."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from ehtnn.bundle import MANIFEST_NAME, NODES_NAME, built_path, shipped_models
from ehtnn.errors import UsageError, nearest
from ehtnn.manifest_json import dump_manifest, parse_manifest
from ehtnn_exporter.atomic import check_destination
from ehtnn_exporter.cli import overwrite_option
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import BUNDLE_FILES, FORMATS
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
    from ehtnn.files import read_audio
    from ehtnn.router import route
    from ehtnn_exporter.reference import float_logits
    from ehtnn_exporter.trained import CheckClip, Trained
    from ehtnn_trainer.encoders.nodes import ENCODER_LAYERS, node_network
    from ehtnn_trainer.encoders.whisper import ENCODER, pooled_encoder
    from ehtnn_trainer.general import OTHER_WORDS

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


@click.command()
@click.argument("name")
@click.option("-o", "--output", type=Path, help="Also copy the bundle to this folder, for another machine.")
@click.option(
    "--format",
    "formats",
    type=click.Choice(FORMATS),
    multiple=True,
    default=FORMATS[:1],
    show_default=True,
    help="Repeat it for both.",
)
@overwrite_option
def build(name: str, output: Path | None, formats: tuple[str, ...], overwrite: bool) -> None:
    """Download the encoder that a shipped model needs, such as `accents`, and build its bundle."""
    folders = {
        key: path.parent for key, path in shipped_models().items() if (path.parent / NODES_NAME).exists()
    }
    if name not in folders:
        problem = (
            f"{name} needs no building" if name in shipped_models() else f"There is no shipped model {name!r}"
        )
        raise UsageError(f"{problem}. {nearest(name, list(folders))}")
    if output and output.suffix.lower() == ".zip":
        raise UsageError("Give a folder. You can zip it afterwards.")
    if output:
        check_destination(output, BUNDLE_FILES, overwrite)
    require_keras("Building a model")
    from ehtnn_exporter.atomic import replacing
    from ehtnn_exporter.handover import export_from_any_back_end

    click.echo(
        "The files are checked on synthetic speech. A few close calls may turn; real damage stops it.",
        err=True,
    )
    bundle = built_path(name)
    bundle.parent.mkdir(parents=True, exist_ok=True)
    export_from_any_back_end(load_nodes(folders[name]), bundle, formats, overwrite=True)
    if output:
        with replacing(output, BUNDLE_FILES, overwrite) as new:
            shutil.copytree(bundle, new)
    click.echo(f"Wrote {output or bundle}\nTry: ehtnn listen --model {name}")
