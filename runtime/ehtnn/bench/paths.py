"""The time of a tree's parts and paths. Each path is forced, so no recording of any label is needed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bench.timing import Slope, Spread, slope, time_in_turns
from ehtnn.bundle.manifest import Manifest
from ehtnn.inference.router import choose_child
from ehtnn.inference.stages import Runners, WindowPass, Wiring
from ehtnn.tree import Node

_Key = tuple[str, str]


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
    """With the features. Like all but `stages`, it leaves out any deep stages."""


class _PassWithFeatures(WindowPass):
    """Its spectrograms are given, so that only the nodes are timed."""

    __slots__ = ("given",)
    given: Mapping[str, Floats]

    def input(self, stage: str) -> Floats:
        return self.given[stage] if stage in self.given else super().input(stage)


class Subject(NamedTuple):
    manifest: Manifest
    runners: Runners
    window: Floats
    frequencies: Mapping[str, Mapping[str, float]]
    """By column and label."""


def time_paths(subjects: Sequence[Subject], seconds: float) -> list[PathTimes]:
    """All take turns in one run, so that their times can be compared."""
    by_subject = [_calls(subject) for subject in subjects]
    calls = {(index, key): call for index, each in enumerate(by_subject) for key, call in each.items()}
    times = time_in_turns(calls, seconds)
    return [_summary(subjects[i], {key: times[i, key] for key in each}) for i, each in enumerate(by_subject)]


def _calls(subject: Subject) -> dict[_Key, Callable[[], object]]:
    manifest, runners, window, _ = subject
    wiring = Wiring(manifest)
    done = WindowPass(wiring, runners, window)
    read = {stage: wiring.spectrograms[stage] for stage in manifest.stages if stage in wiring.spectrograms}
    spectrograms = {stage: done.input(stage) for stage in read}
    frontends = {frontend for stage, (_, frontend) in read.items() if stage not in manifest.deep_stages}
    states = {stage: [state] for stage, state in wiring.states.items()}

    def run(nodes: Sequence[str], with_features: bool) -> None:
        forced = _PassWithFeatures(wiring, runners, window)
        forced.given = {} if with_features else spectrograms
        for node in nodes:
            choose_child(manifest.decisions[node], forced.logits(node))

    return {
        ("features", ""): lambda: [frontend(window) for frontend in frontends],
        ("all", ""): partial(run, [*manifest.decisions], True),
        **{
            ("stage", name): partial(runners[name], done.input(name), *states.get(name, ()))
            for name in manifest.stages
        },
        **{("path", path[-1]): partial(run, path, False) for path in _all_paths(manifest)},
    }


def _summary(subject: Subject, times: Mapping[_Key, np.ndarray]) -> PathTimes:
    manifest, by_depth, features = subject.manifest, defaultdict(list), Spread.of(times["features", ""])
    paths = _all_paths(manifest)
    for path in paths:
        by_depth[len(path)].append(times["path", path[-1]])

    def expected(column: str, root: Node) -> float:
        weights = root.branch_weights(subject.frequencies[column])
        ending = {
            node.name: sum(
                w for w, x in zip(weights[node.name], node.children, strict=True) if isinstance(x, str)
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
        slope([*map(len, paths)], [times["path", path[-1]] for path in paths]),
        round(
            features.median + max(expected(column, tree.root) for column, tree in manifest.trees.items()), 1
        ),
        Spread.of(times["all", ""]),
    )


def _all_paths(manifest: Manifest) -> list[tuple[str, ...]]:
    return [path for tree in manifest.trees.values() for path in _paths(tree.root)]


def _paths(node: Node, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    yield (*above, node.name)
    for child in node.children:
        if isinstance(child, Node):
            yield from _paths(child, (*above, node.name))
