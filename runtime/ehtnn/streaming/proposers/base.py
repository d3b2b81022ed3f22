"""The interface of a proposer, which offers spans of the audio for the tree to label, and their list."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ehtnn.audio.samples import Floats
from ehtnn.inference.router import LogitSource, Prediction
from ehtnn.streaming.detector import Detector

if TYPE_CHECKING:
    from ehtnn.model import Model

# By the `kind` in the manifest: the module and the class. Only the one that a model needs is imported.
_PROPOSERS = {
    "keywords": ("ehtnn.streaming.proposers.keywords", "KeywordProposer"),
    "keywords and base": ("ehtnn.streaming.proposers.with_base", "ProposerWithBase"),
    "rows": ("ehtnn.streaming.proposers.rows", "RowProposer"),
    "vad": ("ehtnn.streaming.proposers.vad", "VadProposer"),
    "sliding": ("ehtnn.streaming.proposers.sliding", "SlidingProposer"),
}


class Candidate(NamedTuple):
    """A span that may hold a label. It can be offered again, since the detector drops repeats."""

    start: float
    """Seconds from the start of the stream."""
    end: float
    samples: Floats
    """For `Event.samples`."""
    logits: LogitSource | Prediction | None
    """Gives a node's logits. It is called only for the nodes that the route reaches.

    A proposer that labels spans itself gives its prediction, with every label ranked.
    None offers speech that has ended and may have matched nothing, for `Detector.reports_unknown`.
    """
    min_confidence: float = 0.0
    """Replaces the label's threshold if it is higher, for a span whose context speaks against it."""
    columns: Mapping[str, str] | None = None
    """A sentence's slots, which replace the trees' columns."""
    text: str | None = None
    confidence: float | None = None
    """Replaces the route's own, for a proposer that gathers evidence over several spans."""


class Proposer(Protocol):
    """Holds all of one stream's state. Its candidates must not depend on how the audio is chunked.

    The stream passes each candidate to the detector before it takes the next. So a proposer that is a
    generator sees, through `Detector.is_awake`, the effect of a wake word earlier in the same chunk.
    """

    def __init__(self, model: "Model", detector: Detector, origin: float) -> None:
        """`origin` is the stream's time, in seconds, at the first sample that will be fed."""

    @property
    def samples_wanted(self) -> int:
        """No candidate can come of fewer new samples than this, so the stream holds them back."""

    def feed(self, samples: Floats) -> Iterable[Candidate]:
        """Take any number of mono samples at the model's rate, or none."""

    def flush(self) -> Iterable[Candidate]:
        """The audio has ended. The proposer is not used again."""


def open_proposer(model: "Model", detector: Detector, origin: float) -> Proposer:
    module, name = _PROPOSERS["keywords and base" if model.base else model.manifest.proposer.kind]
    kind: type[Proposer] = getattr(import_module(module), name)
    return kind(model, detector, origin)
