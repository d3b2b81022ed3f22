"""The time of a tree's parts and paths. Each path is forced, so no recording of any label is needed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ehtnn.audio import Floats
from ehtnn.bench.timing import Slope, Spread, slope, time_in_turns
from ehtnn.manifest import Manifest
from ehtnn.router import choose_child
from ehtnn.stages import Runners, WindowPass, Wiring
from ehtnn.tree import Node


@dataclass(frozen=True)
class PathTimes:
    """In microseconds, for one window."""

    features: Spread
    stages: dict[str, Spread]
    depths: dict[int, Spread]
    """Of the nodes on a path that ends at this depth, without the features."""
    slope: Slope | None
    expected: float
    """Of the features and the routed nodes, under the label frequencies. Of several trees, the slowest."""
    every_node: Spread
    """With the features."""


class _PassWithFeatures(WindowPass):
    """Its spectrograms are given, so that only the nodes are timed."""

    __slots__ = ("given",)
    given: Mapping[str, Floats]

    def input(self, stage: str) -> Floats:
        return self.given[stage] if stage in self.given else super().input(stage)


def time_paths(
    manifest: Manifest,
    runners: Runners,
    window: Floats,
    frequencies: Mapping[str, Mapping[str, float]],
    seconds: float,
) -> PathTimes:
    """`frequencies` are by column and label."""
    wiring = Wiring(manifest)
    done = WindowPass(wiring, runners, window)
    spectrograms = {stage: done.input(stage) for stage in wiring.spectrograms}

    def run(nodes: Sequence[str], with_features: bool) -> None:
        forced = _PassWithFeatures(wiring, runners, window)
        forced.given = {} if with_features else spectrograms
        for node in nodes:
            choose_child(manifest.decisions[node], forced.logits(node))

    paths = {path[-1].name: path for tree in manifest.trees.values() for path in _paths(tree.root)}
    calls: dict[tuple[str, str], Callable[[], object]] = {
        ("features", ""): lambda: [frontend(window) for frontend in manifest.frontends.values()],
        ("all", ""): partial(run, [*manifest.decisions], True),
        **{("stage", name): partial(runners[name], done.input(name)) for name in manifest.stages},
        **{("path", name): partial(run, [x.name for x in path], False) for name, path in paths.items()},
    }
    times = time_in_turns(calls, seconds)
    by_depth, features = defaultdict(list), Spread.of(times["features", ""])
    for name, path in paths.items():
        by_depth[len(path)].append(times["path", name])

    def expected(column: str, root: Node) -> float:
        weights = root.branch_weights(frequencies[column])
        ending = {
            node.name: sum(
                w
                for w, child in zip(weights[node.name], node.children, strict=True)
                if isinstance(child, str)
            )
            for node in root.walk()
        }
        return float(
            np.average([np.median(times["path", name]) for name in ending], weights=[*ending.values()])
        )

    return PathTimes(
        features,
        {name: Spread.of(times["stage", name]) for name in manifest.stages},
        {depth: Spread.of(np.concatenate(each)) for depth, each in sorted(by_depth.items())},
        slope([len(path) for path in paths.values()], [times["path", name] for name in paths]),
        round(
            features.median + max(expected(column, tree.root) for column, tree in manifest.trees.items()), 1
        ),
        Spread.of(times["all", ""]),
    )


def _paths(node: Node, above: tuple[Node, ...] = ()) -> Iterator[tuple[Node, ...]]:
    yield (*above, node)
    for child in node.children:
        if isinstance(child, Node):
            yield from _paths(child, (*above, node))
