"""A sweep as a table and as a plot."""

from collections.abc import Sequence
from pathlib import Path

from ehtnn.bench.report import new_figure, save_figure, slope_text
from ehtnn.text import table
from ehtnn_trainer.papers.sweep.points import Point


def as_text(points: Sequence[Point]) -> str:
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


def plot_points(points: Sequence[Point], path: Path) -> None:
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
