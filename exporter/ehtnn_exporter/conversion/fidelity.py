"""How far an exported model strays from the float one: overall, by node and by class."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ehtnn.bundle.manifest import FromStage, Manifest
from ehtnn.inference.router import choose_child, probabilities, route
from ehtnn.inference.windows import select_windows
from ehtnn.metrics import score
from ehtnn.model import Model
from ehtnn_exporter.trained import CheckClip

Logits = Mapping[str, Sequence[float]]

# Close calls flip both ways under any rounding, so a few clips are always allowed.
_FREE_CLIPS = 2
_MAX_ACCURACY_LOSS = 0.01
_MAX_RECALL_LOSS = 0.05
_MAX_DRIFT = 0.04
# A class of a few clips could vanish inside that allowance, so it is also judged by its clear losses.
_CLEAR_DRIFT = 0.25
_MAX_CLEAR_LOSSES = 0.25


@dataclass(frozen=True)
class NodeFidelity:
    agreement: float
    """The share of its clips on which the node picks the float node's child."""
    drift: float
    """The mean share of probability that moved between its children."""


@dataclass(frozen=True)
class ClassFidelity:
    clips: int
    float_recall: float
    recall: float
    clear_losses: int
    """Clips that only the float model gets right, and not by a close call."""


@dataclass(frozen=True)
class Fidelity:
    clips: int
    float_accuracy: float
    accuracy: float
    agreement: float
    nodes: dict[str, NodeFidelity]
    classes: dict[str, ClassFidelity]

    def damage(self) -> list[str]:
        """What got worse by more than rounding explains."""
        found = [
            f"node {name} moves {node.drift:.0%} of its probability"
            for name, node in self.nodes.items()
            if not node.drift <= _MAX_DRIFT
        ]
        if _too_many_lost(self.clips, self.float_accuracy, self.accuracy, _MAX_ACCURACY_LOSS):
            found.append(f"accuracy falls from {self.float_accuracy:.1%} to {self.accuracy:.1%}")
        for label, item in self.classes.items():
            clearly = item.clear_losses > _MAX_CLEAR_LOSSES * item.clips
            if clearly or _too_many_lost(item.clips, item.float_recall, item.recall, _MAX_RECALL_LOSS):
                found.append(f"recall of {label!r} falls from {item.float_recall:.0%} to {item.recall:.0%}")
        return found


def _too_many_lost(clips: int, before: float, after: float, limit: float) -> bool:
    return round(clips * (before - after)) > max(_FREE_CLIPS, limit * clips)


def clip_logits(model: Model, clips: Sequence[CheckClip]) -> list[Logits]:
    """Every node's logits for each clip, through the runtime."""
    return [model.all_logits(select_windows(model.manifest, clip.samples)) for clip in clips]


def compare(
    manifest: Manifest, truth: Sequence[str], reference: Sequence[Logits], exported: Sequence[Logits]
) -> Fidelity:
    """From each clip's true label, and its logits by node in the float model and in the exported one."""
    wanted = [route(manifest.trees, logits.__getitem__) for logits in reference]
    got = [route(manifest.trees, logits.__getitem__) for logits in exported]
    before, after = score(truth, wanted), score(truth, got)

    def drift(clip: int, node: str) -> float:
        old, new = (
            probabilities(manifest.decisions[node], side[clip][node]) for side in (reference, exported)
        )
        return float(np.abs(np.subtract(old, new)).sum() / 2)

    clear_losses = Counter(
        label
        for clip, label in enumerate(truth)
        if wanted[clip].label == label != got[clip].label
        and max(drift(clip, node) for node in wanted[clip].path if node in manifest.decisions) > _CLEAR_DRIFT
    )
    nodes = {}
    for name, decision in manifest.decisions.items():
        # A node is judged on the clips that reach it, or on all if none does.
        reached = [i for i, prediction in enumerate(wanted) if name in prediction.path] or range(len(truth))
        pairs = [(reference[i][name], exported[i][name]) for i in reached]
        nodes[name] = NodeFidelity(
            agreement=fmean(choose_child(decision, a)[0] == choose_child(decision, b)[0] for a, b in pairs),
            drift=fmean(drift(clip, name) for clip in reached),
        )
    return Fidelity(
        clips=len(truth),
        float_accuracy=before.accuracy,
        accuracy=after.accuracy,
        agreement=fmean(a.label == b.label for a, b in zip(wanted, got, strict=True)),
        nodes=nodes,
        classes={
            label: ClassFidelity(item.clips, item.recall, after.classes[label].recall, clear_losses[label])
            for label, item in before.classes.items()
        },
    )


def likeliest_culprit(manifest: Manifest, fidelity: Fidelity, suspects: Sequence[str]) -> str:
    """The stage that adds the most drift to that of the stage which it reads."""
    drift = dict.fromkeys(manifest.stages, 0.0)
    for name, node in fidelity.nodes.items():
        stage = manifest.decisions[name].stage
        drift[stage] = max(drift[stage], np.nan_to_num(node.drift, nan=1.0))

    def added(stage: str) -> float:
        source = manifest.stages[stage].input
        return drift[stage] - (drift[source.stage] if isinstance(source, FromStage) else 0)

    return max(suspects, key=added)
