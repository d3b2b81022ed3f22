"""`ehtnn sweep`: latency against tree height. Time does not depend on weights, so nothing is trained."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from ehtnn.bench.paths import PathTimes, Subject, time_paths
from ehtnn.bench.report import as_json as record_of
from ehtnn.bench.report import check_plot, new_figure, save_figure, slope_text
from ehtnn.commands.options import engine_option, json_option, plot_options
from ehtnn.engines import Engine, Runner, choose_engine
from ehtnn.manifest import Decision, FromFrontEnd, LabelTree, Manifest, Mode, Stage
from ehtnn.self_test import self_test_sound
from ehtnn.stages import Runners
from ehtnn.terminal import table
from ehtnn.tree import Node
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import FORMATS, INT8, PRECISIONS
from ehtnn_exporter.progress import progress
from ehtnn_trainer.corpora.counts import read_counts
from ehtnn_trainer.dataset import check_labels
from ehtnn_trainer.recipe import CHOICES, Recipe
from ehtnn_trainer.trees.arrange import tree_for
from ehtnn_trainer.trees.measures import measure_tree

THESIS_COUNTS = Path(__file__).with_name("thesis-counts.csv")
_ALPHAS = (0.25, 0.5, 1.0, 2.0, 8.0)
_MODE = Mode("events", 1.0, 0.0)


@dataclass(frozen=True)
class Point:
    nodes: str
    tree: str
    height: int
    expected_depth: float
    bytes: int
    times: PathTimes

    @property
    def deepest(self) -> float:
        return self.times.features.median + self.times.depths[self.height].median


def sweep_points(
    counts: Mapping[str, int],
    trees: Mapping[str, Node],
    kinds: Sequence[str],
    engine: Engine,
    precision: str,
    seconds: float,
) -> list[Point]:
    from ehtnn_exporter.converters import convert

    converted: dict[str, bytes] = {}
    subjects, facts = [], []
    for kind, name in progress([(kind, name) for kind in kinds for name in trees], "Building", unit="tree"):
        manifest, networks = _untrained(trees[name], kind, counts)
        files = {}
        for stage, network in networks.items():
            shape = repr((kind, network.input_shape, network.output_shape))
            if shape not in converted:
                noise = np.random.default_rng(0).standard_normal((8, 1, *network.input_shape[1:]), np.float32)
                converted[shape] = convert(network, engine.file_format, precision, list(noise))
            files[stage] = converted[shape]
        runners = Runners(partial(_open, engine, files))
        subjects.append(Subject(manifest, runners, self_test_sound(manifest), {"label": counts}))
        depth = round(measure_tree(trees[name], counts).expected_depth, 3)
        facts.append((kind, name, trees[name].height, depth, sum(map(len, files.values()))))
    times = time_paths(subjects, seconds * len(subjects))
    return [Point(*known, timed) for known, timed in zip(facts, times, strict=True)]


def _open(engine: Engine, files: Mapping[str, bytes], stage: str) -> Runner:
    return engine.open(files[stage])


def _untrained(root: Node, kind: str, counts: Mapping[str, int]) -> tuple[Manifest, Mapping[str, Any]]:
    from ehtnn_trainer.images import SIDE, square_frontend
    from ehtnn_trainer.networks import LOGITS, SMALL_FRONTEND, build_tree_network, default_network
    from ehtnn_trainer.thesis_nodes import thesis_network

    if kind == "shared":
        frontend = SMALL_FRONTEND
        frames = frontend.frame_count(frontend.sample_rate)
        built = build_tree_network(
            [root], default_network(), FromFrontEnd("mel", frames, frames), frontend.bands, False
        )
        stages, networks = built.stages, built.networks
    else:
        frontend = square_frontend(_MODE)
        networks = {node.name: thesis_network(len(node.children), 0.0, node.name) for node in root.walk()}
        stages = dict.fromkeys(networks, Stage(FromFrontEnd("mel", SIDE, SIDE), (LOGITS,)))
    for weight in (weight for network in networks.values() for weight in network.trainable_weights):
        weight.assign_add(np.random.default_rng(0).normal(0, 0.01, weight.shape))  # A converter drops zeros.
    decisions = {node.name: Decision(node.name, LOGITS, (0.0,) * len(node.children)) for node in root.walk()}
    return Manifest({"mel": frontend}, stages, {"label": LabelTree(root, decisions, counts)}, _MODE), networks


def _text(points: Sequence[Point]) -> str:
    head = [
        "nodes, tree",
        "height",
        "expected depth",
        "kB",
        "expected",
        "deepest",
        "every node",
        "a level (95%)",
    ]
    rows = [
        [
            f"{point.nodes}, {point.tree}",
            point.height,
            f"{point.expected_depth:.2f}",
            *(
                f"{x:,.0f}"
                for x in (
                    point.bytes / 1e3,
                    point.times.expected,
                    point.deepest,
                    point.times.every_node.median,
                )
            ),
            slope_text(point.times.slope),
        ]
        for point in points
    ]
    return (
        f"{table([head, *rows])}\nTimes are median microseconds for one second of audio, with its features."
    )


def _plot(points: Sequence[Point], path: Path) -> None:
    kinds = list(dict.fromkeys(point.nodes for point in points))
    figure = new_figure(9, 3.2 * len(kinds))
    for kind, (left, right) in zip(
        kinds, figure.subplots(len(kinds), 2, sharey="row", squeeze=False), strict=True
    ):
        own = sorted(
            (point for point in points if point.nodes == kind), key=lambda x: (x.height, x.expected_depth)
        )
        heights = [point.height for point in own]
        left.plot(
            heights, [point.times.every_node.median for point in own], "s:", color="grey", label="every node"
        )
        left.plot(heights, [point.deepest for point in own], "^--", color="C1", label="deepest path")
        left.plot(heights, [point.times.expected for point in own], "o-", color="C0", label="expected")
        left.set(xlabel="Tree height", ylabel=f"Microseconds, {kind} nodes", ylim=(0, None))
        left.xaxis.get_major_locator().set_params(integer=True)
        left.legend()
        for point, marker in zip(own, "osD^vPX*<>" * len(own), strict=False):
            right.plot(point.expected_depth, point.times.expected, marker, label=point.tree)
        right.set(xlabel="Expected depth")
        right.legend(ncols=2, fontsize="small")
    save_figure(figure, path)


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
@click.option(
    "--nodes", "kinds", type=click.Choice(CHOICES["nodes"]), multiple=True, help="The default is both."
)
@click.option("--precision", type=click.Choice(PRECISIONS), default=INT8, show_default=True)
@engine_option
@click.option(
    "--seconds", type=click.FloatRange(0.01, 3_600), default=2.0, show_default=True, help="For each tree."
)
@plot_options
@json_option
def sweep(
    counts_file: Path,
    alphas: tuple[float, ...],
    kinds: tuple[str, ...],
    precision: str,
    engine: str | None,
    seconds: float,
    plot: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Time the flat, extensive and binary trees for some counts, with shared and with independent nodes."""
    counts, chosen = read_counts(counts_file), choose_engine(FORMATS, engine)
    check_labels([counts], {})
    recipes = {f"alpha {alpha:g}": Recipe(alpha=alpha) for alpha in sorted(alphas, reverse=True)}
    recipes = {"flat": Recipe(tree="flat"), **recipes, "binary": Recipe(tree="binary")}
    trees = {name: tree_for(counts, recipe) for name, recipe in recipes.items()}
    if plot:
        check_plot(plot, overwrite)
    require_keras("A sweep")
    points = sweep_points(counts, trees, kinds or CHOICES["nodes"], chosen, precision, seconds)
    click.echo("\n".join(json.dumps(record_of(point)) for point in points) if as_json else _text(points))
    if plot:
        _plot(points, plot)
        click.echo(f"Wrote {plot}", err=as_json)
