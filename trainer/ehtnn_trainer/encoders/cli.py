"""`ehtnn build`."""

import shutil
from pathlib import Path

import click

from ehtnn.bundle.atomic import check_destination
from ehtnn.bundle.reader import NODES_NAME, built_path, shipped_models
from ehtnn.bundle.writer import BUNDLE_FILES
from ehtnn.errors import UsageError, nearest
from ehtnn_exporter.cli import overwrite_option
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import FORMATS
from ehtnn_trainer.encoders.shipping import load_nodes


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
    from ehtnn.bundle.atomic import replacing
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
