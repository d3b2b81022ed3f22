"""Events from audio that arrives in chunks: each sound between pauses is classified once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ehtnn.activity import Segment, Segmenter
from ehtnn.audio import ChunkConverter, Floats, Samples
from ehtnn.errors import UsageError
from ehtnn.manifest import Manifest
from ehtnn.router import Prediction
from ehtnn.tree import RESERVED_LABELS

_LONGEST_EVENT_WINDOWS = 1.2
_LONGEST_UTTERANCE_SECONDS = 20.0
_MARGIN_SECONDS = 0.25


@dataclass(frozen=True)
class Event:
    label: str
    confidence: float
    start: float
    """Seconds from the start of the stream."""
    end: float
    path: tuple[str, ...]
    columns: Mapping[str, str]


class Stream:
    """Made by `Model.stream`. It holds only its own audio, and belongs to one thread at a time."""

    def __init__(
        self,
        manifest: Manifest,
        classify: Callable[[Floats], Prediction],
        sample_rate: int,
        min_confidence: float | None,
    ) -> None:
        self._manifest, self._classify, self._input_rate = manifest, classify, sample_rate
        self._min_confidence = manifest.mode.min_confidence if min_confidence is None else min_confidence
        if not 0 <= self._min_confidence <= 1:
            raise UsageError(f"min_confidence is {min_confidence}. Give a number from 0 to 1.")
        self._events_only = manifest.mode.kind == "events"
        self.reset()

    def reset(self) -> None:
        """Forget all audio, and count time from zero again."""
        self._restart(0.0)

    def feed(self, chunk: Samples) -> list[Event]:
        """Take any number of samples, as an array or 16-bit PCM bytes, and return the events that ended."""
        return self._advance(self._converter.feed(chunk))

    def flush(self) -> list[Event]:
        """Report a sound that was still going when the audio ended. The stream can be fed again."""
        return self.skip(0.0)

    def skip(self, seconds: float) -> list[Event]:
        """Flush, and let time pass for audio that was lost."""
        events = self._advance(self._converter.feed(np.zeros(0, np.float32), last=True))
        events += self._events(self._segmenter.flush())
        heard = (self._kept_from + len(self._kept)) / self._manifest.sample_rate
        self._restart(self._origin + heard + seconds)
        return events

    def _restart(self, origin: float) -> None:
        rate, window = self._manifest.sample_rate, self._manifest.mode.window_seconds
        longest = _LONGEST_EVENT_WINDOWS * window if self._events_only else _LONGEST_UTTERANCE_SECONDS
        self._converter = ChunkConverter(self._input_rate, rate)
        self._segmenter = Segmenter(rate, longest, self._manifest.mode.pause_seconds)
        self._origin = origin
        self._kept: Floats = np.zeros(0, np.float32)
        self._kept_from = 0
        self._previous_end = 0

    def _advance(self, samples: Floats) -> list[Event]:
        self._kept = np.concatenate([self._kept, samples])
        events = self._events(self._segmenter.feed(samples))
        surplus = self._segmenter.pending_start - self._manifest.window_size - self._kept_from
        if surplus > 0:
            self._kept, self._kept_from = self._kept[surplus:], self._kept_from + surplus
        return events

    def _events(self, segments: list[Segment]) -> list[Event]:
        events = []
        for segment in segments:
            # A command stands between pauses. Sound that runs on is talk, music or machinery.
            if segment.whole or not self._events_only:
                heard = self._classify(self._audio_around(segment))
                if heard.label not in RESERVED_LABELS and heard.confidence >= self._min_confidence:
                    start, end = (self._seconds(at) for at in (segment.start, segment.end))
                    events.append(Event(heard.label, heard.confidence, start, end, heard.path, heard.columns))
            self._previous_end = segment.end
        return events

    def _audio_around(self, segment: Segment) -> Floats:
        """A window centred on the segment, as far as it has been heard, less any earlier segment."""
        spare = (self._manifest.window_size - (segment.end - segment.start)) // 2
        margin = spare if self._events_only else round(_MARGIN_SECONDS * self._manifest.sample_rate)
        margin = min(margin, self._manifest.window_size)
        start = max(segment.start - margin, min(self._previous_end, segment.start))
        return self._kept[
            start - self._kept_from : min(segment.end + margin, segment.heard) - self._kept_from
        ]

    def _seconds(self, sample: int) -> float:
        return round(self._origin + sample / self._manifest.sample_rate, 3)
