"""`ehtnn sweep`."""

import json
from pathlib import Path

import click

from ehtnn.bench.report import as_json as record_of
from ehtnn.bench.report import check_plot
from ehtnn.bundle.reader import DEFAULT_MODEL
from ehtnn.cli.commands.bench import show_depth_curves
from ehtnn.cli.commands.options import data_option, engine_option, json_option, plot_options
from ehtnn.errors import UsageError
from ehtnn.inference.engines import choose_engine
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import FORMATS, INT8, PRECISIONS
from ehtnn_trainer.data.counts import read_counts
from ehtnn_trainer.data.labels import check_labels
from ehtnn_trainer.papers.sweep.points import sweep_points
from ehtnn_trainer.papers.sweep.report import as_text, plot_points
from ehtnn_trainer.settings import NODE_KINDS, TreeSettings
from ehtnn_trainer.trees.arrange import tree_for

THESIS_COUNTS = Path(__file__).with_name("thesis-counts.csv")
_ALPHAS = (0.25, 0.5, 1.0, 2.0, 8.0)


@click.command()
@click.option(
    "--counts",
    "counts_file",
    type=Path,
    default=THESIS_COUNTS,
    help="A table of label,count. The default is the thesis's.",
)
@click.option(
    "--alpha",
    "alphas",
    type=float,
    multiple=True,
    default=_ALPHAS,
    show_default=True,
    help="Repeat it for several.",
)
@click.option("--nodes", "kinds", type=click.Choice(NODE_KINDS), multiple=True, help="The default is both.")
@click.option("--precision", type=click.Choice(PRECISIONS), default=INT8, show_default=True)
@engine_option
@click.option(
    "--seconds", type=click.FloatRange(0.01, 3_600), default=2.0, show_default=True, help="For each tree."
)
@click.option(
    "--model", "models", multiple=True, help="With --data: a trained model, whose threshold is swept."
)
@data_option
@plot_options
@json_option
def sweep(
    counts_file: Path,
    alphas: tuple[float, ...],
    kinds: tuple[str, ...],
    precision: str,
    engine: str | None,
    seconds: float,
    models: tuple[str, ...],
    data: tuple[Path, ...],
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Time the flat, extensive and binary trees for some counts, with shared and with independent nodes.

    With --data, sweep instead the threshold of trained models' deep nodes, as `bench --data` does.
    """
    if plot:
        check_plot(plot, overwrite)
    if data:
        if kinds or (counts_file, alphas, precision) != (THESIS_COUNTS, _ALPHAS, INT8):
            raise UsageError(
                "--counts, --alpha, --nodes and --precision are for untrained trees, not for --data."
            )
        show_depth_curves(models or [DEFAULT_MODEL], [engine] if engine else [], data, plot, as_json)
        return
    if models:
        raise UsageError("--model needs labelled clips to be scored on. Add --data.")
    counts, chosen = read_counts(counts_file), choose_engine(FORMATS, engine)
    check_labels([counts], {})
    recipes = {f"alpha {alpha:g}": TreeSettings(alpha=alpha) for alpha in sorted(alphas, reverse=True)}
    recipes = {"flat": TreeSettings(tree="flat"), **recipes, "binary": TreeSettings(tree="binary")}
    trees = {name: tree_for(counts, recipe) for name, recipe in recipes.items()}
    require_keras("A sweep")
    points = sweep_points(counts, trees, kinds or NODE_KINDS, chosen, precision, seconds)
    click.echo("\n".join(json.dumps(record_of(point)) for point in points) if as_json else as_text(points))
    if plot:
        plot_points(points, plot)
        click.echo(f"Wrote {plot}", err=as_json)
