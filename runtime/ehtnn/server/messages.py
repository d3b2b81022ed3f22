"""Wyoming's wire format, read within limits.

A message is a line of JSON, then `data_length` bytes of JSON, then `payload_length` bytes. The `wyoming`
package's reader takes any length that a message claims, and parsing Home Assistant's hundred chunks a second
with it costs more than recognising them.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from wyoming.audio import AudioChunk
from wyoming.event import Event

from ehtnn.errors import UsageError

MAX_HEADER_BYTES = 1 << 16
MAX_PAYLOAD_BYTES = 1 << 20
_FINAL_TIMESTAMP = re.compile(rb'(?<="timestamp": )\d{1,20}\}\Z')


class _Layout(NamedTuple):
    """One message, less its payload."""

    type: str
    data: dict[str, Any]
    prefix: bytes
    """Any message that starts with this differs only in its timestamp and its payload's content."""
    payload_at: int
    size: int


class MessageReader:
    """Turns one connection's bytes into events."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._bytes_wanted = 0
        self._chunk: _Layout | None = None

    @property
    def chunk_bytes(self) -> int:
        """The size of the last message's audio, or 0 if it was no audio chunk."""
        return self._chunk.size - self._chunk.payload_at if self._chunk else 0

    def feed(self, received: bytes) -> Iterator[Event]:
        """The messages that are now complete. A run of like audio chunks comes as one, and is parsed once.

        Only the first chunk after a message of another type is sure to have its own timestamp.
        Raises UsageError past a limit, and ValueError, TypeError or the like for a malformed message.
        """
        self._unread += received
        if len(self._unread) < self._bytes_wanted:
            return
        buffer, at, self._bytes_wanted = bytes(self._unread), 0, 0
        while at < len(buffer):
            layout = self._chunk
            if layout is None or not buffer.startswith(layout.prefix, at):
                layout = self._parse(buffer, at)
            if layout is None or at + layout.size > len(buffer):
                break
            kind, data, prefix, payload_at, size = layout
            self._chunk = layout if AudioChunk.is_type(kind) else None
            payloads, last = [buffer[at + payload_at : at + size]], len(buffer) - size
            at += size
            while self._chunk and at <= last and buffer.startswith(prefix, at):
                payloads.append(buffer[at + payload_at : at + size])
                at += size
            yield Event(kind, data, b"".join(payloads))
        del self._unread[:at]

    def _parse(self, buffer: bytes, at: int) -> _Layout | None:
        """None until all of the message has arrived."""
        data_at = buffer.find(b"\n", at, at + MAX_HEADER_BYTES) + 1
        if not data_at:
            if len(buffer) - at >= MAX_HEADER_BYTES:
                raise UsageError(f"A message's header is over {MAX_HEADER_BYTES} bytes. Use data_length.")
            return None
        header = json.loads(buffer[at:data_at])
        payload_at = data_at + _length(header, "data_length")
        size = payload_at + _length(header, "payload_length") - at
        if at + size > len(buffer):
            self._bytes_wanted = size
            return None
        data = header.get("data") or {}
        if payload_at > data_at:
            data |= json.loads(buffer[data_at:payload_at])
        prefix = _FINAL_TIMESTAMP.sub(b"", buffer[at:payload_at])
        return _Layout(header["type"], data, prefix, payload_at - at, size)


def _length(header: dict[str, Any], key: str) -> int:
    length = header.get(key) or 0
    if type(length) is not int or length < 0:
        raise ValueError(key)
    if length > MAX_PAYLOAD_BYTES:
        raise UsageError(f"A message is over {MAX_PAYLOAD_BYTES} bytes. Send the audio in smaller chunks.")
    return length
