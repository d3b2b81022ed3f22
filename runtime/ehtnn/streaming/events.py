"""What a stream reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ehtnn.audio.samples import Floats


@dataclass(frozen=True)
class Event:
    """A label that a stream detected. The fields that a `Prediction` also has mean the same here."""

    label: str
    confidence: float
    start: float
    """Seconds from the start of the stream."""
    end: float
    path: tuple[str, ...]
    columns: Mapping[str, str]
    samples: Floats = field(repr=False, compare=False)
    """The audio that was classified, at the model's sample rate."""
    top: tuple[tuple[str, float], ...] = ()
    doubt: str | None = None
    text: str | None = None
    ended: bool = False
    """True for the second report of a sound, which has its whole span and its highest confidence."""

    @property
    def duration(self) -> float:
        """In seconds. At a sound's onset, it is only as much as has passed."""
        return round(self.end - self.start, 3)
