"""The events of a whole recording."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.inference.router import Prediction
from ehtnn.streaming.events import Event
from ehtnn.streaming.stream import Stream
from ehtnn.tree import RESERVED_LABELS

_BLOCK_SAMPLES = 1 << 17
_NO_SAMPLES = np.zeros(0, np.float32)


class Timeline:
    """Collects a stream's events without their audio, so that memory stays flat."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._events: dict[tuple[float, str], Event] = {}

    def passing(self, chunks: Iterable[Floats]) -> Iterator[Floats]:
        """Feed each chunk and hand it on, so that one reading of a file serves a second purpose."""
        for chunk in chunks:
            for at in range(0, len(chunk), _BLOCK_SAMPLES):
                self._note(self._stream.feed(chunk[at : at + _BLOCK_SAMPLES]))
            yield chunk
        self._note(self._stream.flush())

    @property
    def events(self) -> list[Event]:
        """In the order of their starts. A sound's ending takes the place of its onset."""
        return sorted(self._events.values(), key=attrgetter("start"))

    def _note(self, events: Iterable[Event]) -> None:
        self._events |= {(event.start, event.label): replace(event, samples=_NO_SAMPLES) for event in events}


def best_prediction(clip: Prediction, events: list[Event]) -> Prediction:
    """The most confident of a recording's events and of its label as one clip."""
    several = tuple(events) if len(events) > 1 else ()
    best = max(events, key=attrgetter("confidence"), default=None)
    # A sound's confidence grows while it lasts, so it cannot be weighed against a clip's.
    is_reported = any(event.label == clip.label and (event.ended or event is best) for event in events)
    if not best or is_reported or (clip.label not in RESERVED_LABELS and clip.confidence >= best.confidence):
        return clip._replace(events=several)
    return Prediction(
        best.label, best.confidence, best.path, best.columns, best.top, best.doubt, best.text, several
    )
