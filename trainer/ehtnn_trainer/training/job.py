"""What a family of model is asked to train, and the names under which it can resume."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ehtnn.bundle.manifest import Manifest
from ehtnn.tree import Node
from ehtnn_exporter.options import FORMATS
from ehtnn_trainer.data.dataset import Dataset

if TYPE_CHECKING:
    from ehtnn_trainer.networks import Network

UPDATE_SHARE = 0.18
"""The default share of a full schedule for which a warm start trains."""


class Scored(NamedTuple):
    """The model that was trained without the held-out clips, and what they showed."""

    manifest: Manifest
    confidences: Sequence[float]
    """Of the held-out clips of ordinary labels that it got right."""


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    roots: Mapping[str, Node]
    """The tree of each label column."""
    checkpoints: Path
    """A folder that outlives an interruption, and may be shared with other jobs. It may not exist yet."""
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """The facts that every bundle states. A family adds its own."""
    formats: Sequence[str] = FORMATS
    network: "Network | None" = None
    """The user's own layers."""
    earlier: Path | None = None
    """The `float` folder of a run to warm-start from. A family that is quick to fit anew can ignore it."""
    scored: Scored | None = None
    """Set for a refit, whose dataset holds nothing out. It has the same trees as the scored model."""


def fingerprint(*facts: object) -> str:
    """A name for resumable work, which is the same only if the `repr` of every fact is."""
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
