"""Clients' connections, within limits, so that a bad or slow one disturbs no other."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import cast

from wyoming.asr import Transcript
from wyoming.error import Error
from wyoming.event import async_read_event, async_write_event

from ehtnn.errors import EhtnnError, UsageError
from ehtnn.server.conversation import Conversation
from ehtnn.server.service import Service

MAX_PAYLOAD_BYTES = 1 << 20
_IDLE_SECONDS = 120
_YIELDS_AFTER_SECONDS = 1
_INLINE_BYTES = 1 << 15  # Less audio than this is heard sooner than a thread could be handed it.
# What the wyoming package raises for a message of the wrong shape.
_MALFORMED = (KeyError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)

log = logging.getLogger(__name__)


class _LimitedReader:
    """The wyoming package would read whatever length a message claims. asyncio limits a line itself."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self.readline, self._reader = reader.readline, reader

    async def readexactly(self, size: int) -> bytes:
        if size > MAX_PAYLOAD_BYTES:
            raise UsageError(
                f"A message is over {MAX_PAYLOAD_BYTES} bytes. Send the audio in smaller chunks."
            )
        return await self._reader.readexactly(size)


class Connections:
    def __init__(self, service: Service, most: int) -> None:
        self._service, self._most = service, most
        self._last_heard: dict[asyncio.StreamWriter, float] = {}

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversation = Conversation(self._service)
        try:
            with suppress(
                OSError, EOFError, asyncio.CancelledError
            ):  # It left or timed out; or we are stopping.
                try:
                    self._admit(writer)
                    await self._converse(
                        conversation, cast(asyncio.StreamReader, _LimitedReader(reader)), writer
                    )
                except (EhtnnError, *_MALFORMED) as error:
                    text = str(error)[:200] if isinstance(error, EhtnnError) else "A message is malformed."
                    log.warning("A client was dropped: %r", text)
                    async with asyncio.timeout(_YIELDS_AFTER_SECONDS):
                        await async_write_event(Error(text).event(), writer)
                        if conversation.transcribing:
                            await async_write_event(Transcript("").event(), writer)
        finally:
            self._last_heard.pop(writer, None)
            # A plain close would wait for ever on a client that does not read.
            writer.transport.abort() if writer.transport.get_write_buffer_size() else writer.close()

    def close(self) -> None:
        for writer in self._last_heard:
            writer.transport.abort()

    def _admit(self, writer: asyncio.StreamWriter) -> None:
        """When the server is full, the client that has been silent longest gives way."""
        if len(self._last_heard) >= self._most:
            idlest = min(self._last_heard, key=self._last_heard.__getitem__)
            if time.monotonic() - self._last_heard[idlest] < _YIELDS_AFTER_SECONDS:
                raise UsageError(f"The server has {self._most} busy clients. Raise --max-connections.")
            del self._last_heard[idlest]
            idlest.transport.abort()
        self._last_heard[writer] = time.monotonic()

    async def _converse(
        self, conversation: Conversation, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        while writer in self._last_heard:
            async with asyncio.timeout(_IDLE_SECONDS):
                event = await async_read_event(reader)
                if event is None or writer not in self._last_heard:
                    return
                self._last_heard[writer] = time.monotonic()
                is_small = len(event.payload or b"") <= _INLINE_BYTES
                for reply in (
                    conversation.answer(event)
                    if is_small
                    else await asyncio.to_thread(conversation.answer, event)
                ):
                    await async_write_event(reply, writer)
            await asyncio.sleep(0)  # Reading what is already buffered gives no other client a turn.
