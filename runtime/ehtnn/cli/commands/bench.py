"""`ehtnn bench`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from ehtnn.bench.depth import curve_text, depth_curve, plot_curves
from ehtnn.bench.measure import measure
from ehtnn.bench.report import as_json as record_of
from ehtnn.bench.report import as_text, check_plot, plot_depths
from ehtnn.bundle.reader import DEFAULT_MODEL, open_bundle
from ehtnn.cli.commands.options import data_option, json_option, plot_options
from ehtnn.errors import UsageError
from ehtnn.inference.engines import ENGINES, usable_engines


@click.command()
@click.argument("bundles", nargs=-1)
@click.option("--model", "models", multiple=True, help="A bundle's path, or a shipped model's name.")
@click.option(
    "--engine", "engines", type=click.Choice(list(ENGINES)), multiple=True, help="The default is all."
)
@click.option("--input", "recording", type=Path, help="A recording, in place of the synthetic test sound.")
@click.option(
    "--seconds", type=click.FloatRange(0.01, 3_600), default=3.0, show_default=True, help="For each."
)
@data_option
@plot_options
@json_option
def bench(
    bundles: tuple[str, ...],
    models: tuple[str, ...],
    engines: tuple[str, ...],
    recording: Path | None,
    seconds: float,
    data: tuple[Path, ...],
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Time models on this machine: features, nodes, depths, clips, the levels of a stream, and loading.

    Give an int8 and a float32 bundle to compare them. `ehtnn sweep` compares shapes of tree.
    """
    if plot:
        check_plot(plot, overwrite)
    results, names = [], [*dict.fromkeys((*bundles, *models))] or [DEFAULT_MODEL]
    if data:
        if recording:
            raise UsageError("--input has no effect with --data. Give only one.")
        show_depth_curves(names, engines, data, plot, as_json)
        return
    for model in names:
        with open_bundle(model) as bundle:
            formats, has_networks = bundle.manifest.formats, not bundle.manifest.spots_phrases
        if plot and not has_networks:
            raise UsageError(
                f"--plot draws the depths of a tree of networks, and {model} has none. Leave it out."
            )
        for engine in engines or usable_engines(formats):
            results.append(result := measure(model, engine, seconds, recording))
            click.echo(json.dumps(record_of(result)) if as_json else f"{as_text(result)}\n")
    if plot:
        plot_depths(results, plot)
        click.echo(f"Wrote {plot}", err=as_json)


def show_depth_curves(
    models: Sequence[str], engines: Sequence[str], data: Sequence[Path], plot: Path | None, as_json: bool
) -> None:
    """With no `engines`, on all that can run each model."""
    curves = []
    for model in models:
        with open_bundle(model) as bundle:
            formats = bundle.manifest.formats
        for engine in engines or usable_engines(formats):
            curves.append(points := depth_curve(model, engine, data))
            click.echo(
                "\n".join(json.dumps(record_of(x)) for x in points) if as_json else f"{curve_text(points)}\n"
            )
    if plot:
        plot_curves(curves, plot)
        click.echo(f"Wrote {plot}", err=as_json)
