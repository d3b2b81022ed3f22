"""One client's side of the protocol: events in, replies out."""

from collections.abc import Collection, Mapping
from operator import attrgetter

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import Describe
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

import ehtnn
from ehtnn.audio.samples import MAX_CHANNELS, Samples
from ehtnn.server.handover import Handover, Handovers, PcmFormat
from ehtnn.server.service import Service
from ehtnn.tree import UNKNOWN

COMMAND_SECONDS = 15  # As long as Home Assistant waits when its own VAD ends a command.
_LOOK_BACK_SECONDS = 2
_WAKE_TAIL_SECONDS = 0.4  # Unknown speech that ends this early is the last of the wake word.
_SAMPLE_TYPES = {2: "<i2", 4: "<i4"}
_START = attrgetter("start")


class _Streams:
    """PCM in one format, fed to a stream of each model that has one of the labels."""

    def __init__(
        self, service: Service, labels: Collection[str], pcm_format: PcmFormat, report_unknown: bool
    ) -> None:
        if pcm_format.width not in _SAMPLE_TYPES or pcm_format.channels not in range(1, MAX_CHANNELS + 1):
            raise ehtnn.AudioError(f"Send PCM of width 2 or 4, in 1 to {MAX_CHANNELS} channels.")
        self._streams = service.streams(labels, pcm_format.rate, report_unknown=report_unknown)
        self.format, self._partial_frame = pcm_format, b""
        self.bytes_fed = 0

    def feed(self, audio: bytes) -> list[ehtnn.Event]:
        self.bytes_fed += len(audio)
        _, width, channels = self.format
        samples: Samples = audio
        if (width, channels) != (2, 1):
            audio = self._partial_frame + audio
            whole = len(audio) - len(audio) % (width * channels)
            samples = np.frombuffer(audio[:whole], _SAMPLE_TYPES[width]).reshape(-1, channels)
            self._partial_frame = audio[whole:]
        events: list[ehtnn.Event] = []
        for stream in self._streams:
            events += stream.feed(samples)
        return events and sorted(events, key=_START)

    def flush(self) -> list[ehtnn.Event]:
        return sorted((event for stream in self._streams for event in stream.flush()), key=_START)


class _Detecting:
    """From `audio-start` to `audio-stop`: a `detection` for each wake word, or else `not-detected`."""

    def __init__(
        self, streams: _Streams, names: Mapping[str, str], origin_ms: int, handovers: Handovers, host: str
    ) -> None:
        self.streams, self._names, self._origin_ms = streams, names, origin_ms
        self._handovers, self._host = handovers, host
        self._recent, self._look_back = bytearray(), streams.format.bytes_in(_LOOK_BACK_SECONDS)
        self._handover: Handover | None = None
        self._wake_ended = 0

    def feed(self, audio: bytes) -> list[Event]:
        self._recent += audio
        del self._recent[: -self._look_back]
        if not (events := self.streams.feed(audio)):
            return []
        self._handover = self._handovers.offer(self._host, self.streams.format)
        self._wake_ended = self.streams.format.bytes_in(events[-1].end)
        return self._detections(events)

    def stop(self) -> list[Event]:
        events = self.streams.flush()
        if self._handover is not None:
            self._handover.closed.set()  # The client ended this audio, so no command continues it.
        elif not events:
            return [NotDetected().event()]
        return self._detections(events)

    def hand_over(self) -> None:
        if self._handover is not None:
            if 0 < (after_wake := self.streams.bytes_fed - self._wake_ended) <= len(self._recent):
                self._handover.audio = bytes(self._recent[-after_wake:])
            self._handover.closed.set()

    def _detections(self, events: list[ehtnn.Event]) -> list[Event]:
        return [
            Detection(self._names[x.label], self._origin_ms + round(1_000 * x.end)).event() for x in events
        ]


class _Transcribing:
    """From `audio-start` to `audio-stop`: one `transcript`, as soon as speech ends. Empty is no command."""

    def __init__(self, streams: _Streams, service: Service, lead_in: bytes) -> None:
        self.streams, self._service, self._lead_in = streams, service, lead_in
        self._most_bytes = streams.format.bytes_in(COMMAND_SECONDS)
        self._has_answered = False

    def feed(self, audio: bytes) -> list[Event]:
        if self._has_answered:
            return []
        audio, self._lead_in = self._lead_in + audio, b""
        events = self.streams.feed(audio[: self._most_bytes - self.streams.bytes_fed])
        if any(event.label != UNKNOWN or event.end > _WAKE_TAIL_SECONDS for event in events):
            return self._answer(events)
        return self.stop() if self.streams.bytes_fed >= self._most_bytes else []

    def stop(self) -> list[Event]:
        return [] if self._has_answered else self._answer(self.streams.flush())

    def _answer(self, events: list[ehtnn.Event]) -> list[Event]:
        self._has_answered = True
        texts = (self._service.text_of(event) for event in events if event.label != UNKNOWN)
        return [Transcript(next(texts, "")).event()]


class Conversation:
    """It detects wake words until the client sends `transcribe`. `host` is the client's address."""

    def __init__(self, service: Service, handovers: Handovers, host: str) -> None:
        self._service, self._handovers, self._host = service, handovers, host
        self._wake_names: Mapping[str, str] | None = service.wake_names(None)
        self._request: _Detecting | _Transcribing | None = None

    def answer(self, event: Event) -> list[Event]:
        """Events of other types are ignored, as the protocol asks."""
        if AudioChunk.is_type(event.type):
            data = event.data
            layout = data["rate"], data["width"], data["channels"]
            if self._request is None:
                self._request = self._begin(PcmFormat(*layout), data.get("timestamp") or 0)
            elif layout != self._request.streams.format:
                raise ehtnn.AudioError("The audio's format changed. Send audio-start first.")
            return self._request.feed(event.payload or b"")
        if Describe.is_type(event.type):
            return [self._service.info]
        if Ping.is_type(event.type):
            return [Pong(Ping.from_event(event).text).event()]
        if AudioStop.is_type(event.type):
            request, self._request = self._request, None
            if request is not None:
                return request.stop()
            return [(Transcript("") if self._wake_names is None else NotDetected()).event()]
        if Transcribe.is_type(event.type):
            self._wake_names = None
        elif Detect.is_type(event.type):
            self._wake_names = self._service.wake_names(Detect.from_event(event).names)
        elif not AudioStart.is_type(event.type):
            return []
        self.close()
        return []

    def close(self) -> None:
        """End the audio that is under way, with no reply."""
        if isinstance(self._request, _Detecting):
            self._request.hand_over()
        self._request = None

    def farewell(self) -> list[Event]:
        """What a client that is being dropped still waits for."""
        return [Transcript("").event()] if self._wake_names is None else []

    def _begin(self, pcm_format: PcmFormat, origin_ms: int) -> _Detecting | _Transcribing:
        if self._wake_names is None:
            streams = _Streams(self._service, self._service.commands, pcm_format, report_unknown=True)
            return _Transcribing(streams, self._service, self._handovers.claim(self._host, pcm_format))
        streams = _Streams(self._service, self._wake_names, pcm_format, report_unknown=False)
        return _Detecting(streams, self._wake_names, origin_ms, self._handovers, self._host)
