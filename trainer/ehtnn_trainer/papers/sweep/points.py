"""Building trees of untrained nodes, and timing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ehtnn.bench.paths import PathTimes, Subject, time_paths
from ehtnn.bundle.manifest import Decision, FromFrontEnd, LabelTree, Manifest, Mode, Stage
from ehtnn.bundle.self_test import self_test_sound
from ehtnn.inference.engines import Engine, Runner
from ehtnn.inference.stages import Runners
from ehtnn.tree import Node
from ehtnn_exporter.progress import progress
from ehtnn_trainer.trees.measures import measure_tree

_MODE = Mode("events", 1.0)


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
    """Time each of the `trees`, untrained, with each of the `kinds` of node, for `seconds` apiece."""
    from ehtnn_exporter.conversion.converters import convert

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
    from ehtnn_trainer.families.thesis.images import SIDE, square_frontend
    from ehtnn_trainer.families.thesis.nodes import thesis_network
    from ehtnn_trainer.networks import LOGITS, SMALL_FRONTEND, build_tree_network, default_network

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
