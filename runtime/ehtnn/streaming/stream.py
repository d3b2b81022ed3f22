"""The loop of a stream: a proposer offers spans, the tree labels them, and a detector picks the events."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.samples import ChunkConverter, Samples
from ehtnn.inference.router import LogitSource, Prediction
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.events import Event
from ehtnn.streaming.proposers.base import Candidate, open_proposer
from ehtnn.tree import UNKNOWN

if TYPE_CHECKING:
    from ehtnn.model import Model

_SAMPLE_BYTES = 4


class Stream:
    """Made by `Model.stream`. It holds only its own audio, and belongs to one thread at a time."""

    def __init__(self, model: "Model", sample_rate: int, detector: Detector) -> None:
        self._model, self._input_rate, self._detector = model, sample_rate, detector
        self.on_candidate: Callable[[Event, float], object] | None = None
        """Called with the arguments of each `Detector.accepts`, to try other detectors in the same pass."""
        self.top: int | None = None
        """How many labels an event ranks, if not as many as the model says."""
        self._restart(0.0)

    def reset(self) -> None:
        """Forget all audio, and count time from zero again."""
        self._detector.reset()
        self._restart(0.0)

    def set_labels(self, labels: str | Iterable[str] | None) -> None:
        """From now on report only these labels and the wake labels, or with None every label."""
        self._detector.set_labels(labels)

    def feed(self, chunk: Samples) -> list[Event]:
        """Take any number of samples at the stream's rate, and return the events that they complete.

        `chunk` is an array shaped (samples,) or (samples, channels), or bytes of 16-bit mono PCM.
        Raises `AudioError` for another shape or type, or for floats that are not finite or not scaled.
        """
        # A call into NumPy costs more than a chunk's arithmetic, so audio waits until it could end an event.
        self._waiting += self._converter.feed(chunk).tobytes()
        return self._advance() if len(self._waiting) >= self._bytes_wanted else []

    def flush(self) -> list[Event]:
        """Report what was still going when the audio ended. The stream can be fed again."""
        return self.skip(0.0)

    def skip(self, seconds: float) -> list[Event]:
        """Flush, and move the clock on by `seconds` of audio that was lost."""
        self._waiting += self._converter.feed(np.zeros(0, np.float32), last=True).tobytes()
        events = self._advance() + self._detect(self._proposer.flush()) + self._detector.endings(inf)
        self._restart(self._origin + self._samples_fed / self._model.sample_rate + seconds)
        return events

    async def events(self, chunks: AsyncIterable[Samples]) -> AsyncIterator[Event]:
        """Feed every chunk and then flush, on a worker thread so that the event loop never waits."""
        from asyncio import to_thread

        async for chunk in chunks:
            for event in await to_thread(self.feed, chunk):
                yield event
        for event in await to_thread(self.flush):
            yield event

    def _restart(self, origin: float) -> None:
        self._origin, self._samples_fed = origin, 0
        self._waiting, self._bytes_wanted = bytearray(), 0
        self._converter = ChunkConverter(self._input_rate, self._model.sample_rate)
        self._proposer = open_proposer(self._model, self._detector, origin)

    def _advance(self) -> list[Event]:
        samples, self._waiting = np.frombuffer(self._waiting, np.float32), bytearray()
        self._samples_fed += len(samples)
        events = self._detect(self._proposer.feed(samples))
        self._bytes_wanted = _SAMPLE_BYTES * self._proposer.samples_wanted
        return events

    def _predict(self, logits: LogitSource | Prediction) -> Prediction:
        if isinstance(logits, Prediction):
            return logits._replace(
                top=logits.top[: self._model.manifest.mode.top if self.top is None else self.top]
            )
        return self._model.predict(logits, self.top)

    def _detect(self, candidates: Iterable[Candidate]) -> list[Event]:
        events = []
        for candidate in candidates:
            start, end = round(candidate.start, 3), round(candidate.end, 3)
            if candidate.logits is None:
                if self._detector.accepts_unknown(start):
                    events.append(Event(UNKNOWN, 1.0, start, end, (), {}, candidate.samples))
                continue
            events += self._detector.endings(end)
            label, confidence, path, columns, top, doubt, *_ = self._predict(candidate.logits)
            confidence = confidence if candidate.confidence is None else candidate.confidence
            columns = columns if candidate.columns is None else candidate.columns
            event = Event(
                label, confidence, start, end, path, columns, candidate.samples, top, doubt, candidate.text
            )
            if self.on_candidate:
                self.on_candidate(event, candidate.min_confidence)
            if self._detector.accepts(event, candidate.min_confidence):
                events.append(event)
        return events
