"""Audio that passes from a client's wake-word connection to its speech-to-text connection.

Home Assistant does not rewind to a detection's timestamp. What was said between the end of the wake word and
the arrival of `detection` is sent only to the wake-word service, and may hold the start of the command.
"""

import time
from collections import deque
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import NamedTuple

_CLAIM_SECONDS = 1.0
_CLOSE_SECONDS = 0.5


class PcmFormat(NamedTuple):
    rate: int
    width: int
    channels: int

    def bytes_in(self, seconds: float) -> int:
        return round(seconds * self.rate) * self.width * self.channels


@dataclass(eq=False)
class Handover:
    host: str
    format: PcmFormat
    offered_at: float = field(default_factory=time.monotonic)
    audio: bytes = b""
    """From the end of the wake word to the end of its connection."""
    closed: Event = field(default_factory=Event)


class Handovers:
    """Shared by all connections. A host's are claimed in order, since Home Assistant takes the first wake."""

    def __init__(self) -> None:
        self._offered: deque[Handover] = deque()
        self._lock = Lock()

    def offer(self, host: str, pcm_format: PcmFormat) -> Handover:
        """Call this before `detection` is sent. Fill the audio in and set `closed` when the client leaves."""
        with self._lock:
            self._expire()
            self._offered.append(handover := Handover(host, pcm_format))
        return handover

    def claim(self, host: str, pcm_format: PcmFormat) -> bytes:
        """What followed the wake word that this host was just told of, or nothing."""
        with self._lock:
            self._expire()
            handover = next((x for x in self._offered if (x.host, x.format) == (host, pcm_format)), None)
            if handover is None:
                return b""
            self._offered.remove(handover)
        handover.closed.wait(_CLOSE_SECONDS)
        return handover.audio

    def _expire(self) -> None:
        while self._offered and time.monotonic() - self._offered[0].offered_at > _CLAIM_SECONDS:
            self._offered.popleft()
