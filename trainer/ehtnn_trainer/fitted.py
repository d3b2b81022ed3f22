"""What either kind of node hands back from training, and how its progress is kept."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras

from ehtnn.frontend import FrontEnd
from ehtnn.manifest import Stage
from ehtnn_exporter.atomic import write_text

FRONTEND = "log_mel"


@dataclass
class History:
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)
    """Rows of step, training loss and held-out accuracy."""
    seconds: float = 0.0
    """Of CPU time, over all sittings."""

    @staticmethod
    def read(path: Path) -> "History":
        return History(**json.loads(path.read_bytes())) if path.exists() else History()

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(asdict(self)))


def save_weights(model: keras.Model, path: Path) -> None:
    partial = path.with_name(f"partial-{path.name}")
    model.save_weights(partial)
    partial.replace(path)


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
