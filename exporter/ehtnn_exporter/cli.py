"""`ehtnn export`."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from ehtnn.bundle.atomic import check_destination
from ehtnn.bundle.manifest import Manifest
from ehtnn.bundle.reader import MANIFEST_NAME, open_bundle
from ehtnn.bundle.writer import BUNDLE_FILES
from ehtnn.errors import BundleError, ExportError
from ehtnn.text import table
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER, FORMATS, INT8, PRECISIONS
from ehtnn_exporter.packing import repack

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace a model that is already there.")


def _parse_label_mix(
    _context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, float]:
    if any(re.search(r"=[\d.]+ *[,;].*=", pair) for pair in pairs):
        raise click.BadParameter("repeat the option for each label")
    try:
        return {label: float(weight) for label, _, weight in (pair.rpartition("=") for pair in pairs)}
    except ValueError as error:
        raise click.BadParameter("give a label and a number, such as _silence_=4") from error


def _is_bundle(name: str) -> bool:
    with suppress(BundleError), open_bundle(name):
        return True
    return False


@click.command()
@click.argument("source", metavar="RUN")
@click.option("-o", "--output", type=Path, required=True, help="The bundle's folder, or a .zip.")
@click.option("--format", "formats", type=click.Choice(FORMATS), multiple=True, help="The default is both.")
@click.option("--precision", type=click.Choice(PRECISIONS), default=INT8, show_default=True)
@click.option(
    "--label-mix",
    metavar="LABEL=WEIGHT",
    multiple=True,
    callback=_parse_label_mix,
    help="Replace the mix of labels that the model expects. One that is left out weighs 1.",
)
@click.option(
    "--deeper-below",
    type=click.FloatRange(0, 1),
    metavar="CONFIDENCE",
    help="Replace the confidence under which a clip goes on to the deep stages.",
)
@click.option("--no-deep-stages", is_flag=True, help="Leave them out, for a small bundle.")
@overwrite_option
def export(
    source: str,
    output: Path,
    formats: tuple[str, ...],
    precision: str,
    label_mix: dict[str, float],
    deeper_below: float | None,
    no_deep_stages: bool,
    overwrite: bool,
) -> None:
    """Export a training run again, in another format or precision, or repack a finished model."""

    def changed(manifest: Manifest) -> Manifest:
        if label_mix:
            manifest = manifest.with_label_mix(label_mix)
        if deeper_below is not None:
            manifest = manifest.with_deep_threshold(deeper_below)
        return manifest.without_deep_stages() if no_deep_stages else manifest

    if no_deep_stages and deeper_below is not None:
        raise ExportError("--deeper-below has no effect with --no-deep-stages. Give only one.")
    run = Path(source)
    is_run = (run / FLOAT_FOLDER).is_dir()
    if not is_run and not _is_bundle(source):
        raise ExportError(f"{run} is not a training run. Give the folder that `ehtnn train -o` wrote.")
    if output.suffix.lower().lstrip(".") in FORMATS:
        raise ExportError(f"A bundle holds a file for each node. Name a folder or a .zip, not {output.name}.")
    check_destination(output, BUNDLE_FILES, overwrite)
    if not is_run or (not (run / FLOAT_FOLDER / MANIFEST_NAME).exists() and (run / BUNDLE_FOLDER).is_dir()):
        repack(run / BUNDLE_FOLDER if is_run else source, output, formats, changed, overwrite)
        if precision != INT8:
            click.echo("Note: This model has no float networks, so its files keep their precision.", err=True)
        click.echo(f"Wrote {output}")
        return
    require_keras("Export")
    from ehtnn_exporter.export import export as convert_and_write
    from ehtnn_exporter.trained import load_trained

    trained = load_trained(run / FLOAT_FOLDER)
    trained = replace(trained, manifest=changed(trained.manifest))
    results = convert_and_write(
        trained, output, formats=formats or FORMATS, precision=precision, overwrite=overwrite
    )
    checks = list(results.values())
    first = checks[0]
    rows = [
        ["", "float", *results],
        ["accuracy", f"{first.float_accuracy:.1%}", *(f"{c.accuracy:.1%}" for c in checks)],
        ["same label", "", *(f"{c.agreement:.1%}" for c in checks)],
    ]
    for node in first.nodes:
        rows.append([f"same child at {node}", "", *(f"{c.nodes[node].agreement:.1%}" for c in checks)])
    for label, item in first.classes.items():
        recalls = (f"{c.classes[label].recall:.1%}" for c in checks)
        rows.append([f"recall of {label}", f"{item.float_recall:.1%}", *recalls])
    click.echo(f"The written files against the float model, on {first.clips} held-out and training clips:")
    click.echo(f"{table(rows)}\nWrote {output}")
