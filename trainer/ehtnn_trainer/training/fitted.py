"""What either kind of node hands back from training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras

from ehtnn.bundle.manifest import DetectorSettings, Stage
from ehtnn.frontend import FrontEnd

FRONTEND = "log_mel"


@dataclass
class History:
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)
    """Rows of step, training loss and held-out accuracy."""
    seconds: float = 0.0
    """Of CPU time, over all sittings."""


@dataclass(frozen=True)
class Fitted:
    frontend: FrontEnd
    stages: Mapping[str, Stage]
    networks: Mapping[str, keras.Model]
    """By stage. Each node has a stage of its own name."""
    label_mixes: Mapping[str, Mapping[str, float]]
    """By column: how often the networks expect each label."""
    histories: Mapping[str, History]
    provenance: Mapping[str, Any]
    held_out_logits: Sequence[Mapping[str, Sequence[float]]] | None = None
    """By clip and node, if training has them already."""
    wanted_mixes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By column: a label mix that the networks were not trained for, which offsets must then give."""
    detector: DetectorSettings | None = None
    """Thresholds that training has set on the networks' own probabilities, which then get no temperature."""
    is_joint: bool = False
    """Whether the nodes were fitted as one distribution over the labels, and not each by itself."""
