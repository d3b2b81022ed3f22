"""One client's side of the protocol: events in, replies out. It does no I/O."""

from collections.abc import Collection, Iterator

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import Describe
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

import ehtnn
from ehtnn.audio.samples import MAX_CHANNELS
from ehtnn.server.service import Service

_SAMPLE_TYPES = {2: "<i2", 4: "<i4"}


class Conversation:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._begin(service.wake_labels, transcribing=False)

    def _begin(self, wanted: Collection[str], *, transcribing: bool) -> None:
        self._wanted, self.transcribing = frozenset(wanted), transcribing
        self._restart()

    def _restart(self) -> None:
        self._streams: list[ehtnn.Stream] = []
        self._format: tuple[int, int, int] | None = None
        self._partial_frame, self._origin_ms = b"", 0
        self._best: ehtnn.Event | None = None

    def answer(self, event: Event) -> list[Event]:
        """Events of other kinds are ignored, as the protocol asks."""
        if AudioChunk.is_type(event.type):
            return [*self._report(self._feed(AudioChunk.from_event(event)))]
        if AudioStop.is_type(event.type):
            return self._stop()
        if Describe.is_type(event.type):
            return [self._service.info]
        if Ping.is_type(event.type):
            return [Pong(Ping.from_event(event).text).event()]
        if AudioStart.is_type(event.type):
            self._restart()
        elif Transcribe.is_type(event.type):
            self._begin(self._service.sentences, transcribing=True)
        elif Detect.is_type(event.type):
            names = Detect.from_event(event).names
            self._begin(
                [x for x in self._service.wake_labels if not names or x in list(names)], transcribing=False
            )
        return []

    def _feed(self, chunk: AudioChunk) -> list[ehtnn.Event]:
        layout = chunk.rate, chunk.width, chunk.channels
        if self._format is None:
            if chunk.width not in _SAMPLE_TYPES or chunk.channels not in range(1, MAX_CHANNELS + 1):
                raise ehtnn.AudioError(f"Send PCM of width 2 or 4, in 1 to {MAX_CHANNELS} channels.")
            self._format, self._origin_ms = layout, chunk.timestamp or 0
            self._streams = [
                model.stream(sample_rate=chunk.rate, sensitivity=self._service.sensitivity)
                for model in self._service.models
                if self._wanted.intersection(model.manifest.event_labels)
            ]
        elif layout != self._format:
            raise ehtnn.AudioError("The audio's format changed. Send audio-start first.")
        data = self._partial_frame + chunk.audio
        whole = len(data) - len(data) % (chunk.width * chunk.channels)
        samples, self._partial_frame = np.frombuffer(data[:whole], _SAMPLE_TYPES[chunk.width]), data[whole:]
        return [
            event for stream in self._streams for event in stream.feed(samples.reshape(-1, chunk.channels))
        ]

    def _report(self, heard: list[ehtnn.Event]) -> Iterator[Event]:
        for event in sorted(heard, key=lambda event: event.start):
            if event.label in self._wanted:
                if self._best is None or event.confidence > self._best.confidence:
                    self._best = event
                if not self.transcribing:
                    yield Detection(event.label, self._origin_ms + round(1_000 * event.end)).event()

    def _stop(self) -> list[Event]:
        replies = [*self._report([event for stream in self._streams for event in stream.flush()])]
        if self.transcribing:
            replies.append(
                Transcript(self._service.sentences[self._best.label] if self._best else "").event()
            )
        elif self._best is None:
            replies.append(NotDetected().event())
        self._restart()
        return replies
