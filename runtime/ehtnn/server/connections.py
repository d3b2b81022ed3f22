"""Clients' connections, within limits. Each has a thread, so that a bad or slow one disturbs no other."""

import logging
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from threading import Lock, Thread

from wyoming.error import Error
from wyoming.event import Event, write_event

from ehtnn.errors import EhtnnError, UsageError
from ehtnn.server.conversation import Conversation
from ehtnn.server.handover import Handovers
from ehtnn.server.messages import MessageReader
from ehtnn.server.service import Service

_YIELDS_AFTER_SECONDS = 1
_SEND_SECONDS = 5
_READ_BYTES = 1 << 16
# Waking up costs more than a short chunk's arithmetic, so chunks below this size gather for a moment.
_SHORT_CHUNK_BYTES, _GATHER_SECONDS = 1_000, 0.05
# What a message of the wrong shape raises, here or in the wyoming package.
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Client:
    connection: socket.socket
    thread: Thread = field(init=False)
    last_message: float = field(default_factory=time.monotonic)
    was_evicted: bool = False

    def send(self, events: list[Event]) -> None:
        """Raises TimeoutError if the client does not read."""
        content = BytesIO()
        for event in events:
            write_event(event, content)
        self.connection.settimeout(_SEND_SECONDS)
        self.connection.sendall(content.getvalue())
        self.connection.settimeout(None)

    def shut_down(self, how: int) -> None:
        with suppress(OSError):
            self.connection.shutdown(how)


class Connections:
    """Up to `most` clients. One may be silent for any time, as a muted satellite is, while there is room."""

    def __init__(self, service: Service, most: int) -> None:
        self._service, self._most, self._handovers = service, most, Handovers()
        self._clients: set[_Client] = set()
        self._lock = Lock()

    def serve(self, connection: socket.socket, host: str) -> None:
        """Take over a connection that was just accepted from the address `host`."""
        connection.setblocking(True)
        client = _Client(connection)
        with self._lock:
            if self._make_room():
                client.thread = Thread(target=self._attend, args=(client, host), daemon=True)
                self._clients.add(client)
                client.thread.start()
                return
        with connection, suppress(OSError):
            client.send([_refusal(f"The server has {self._most} busy clients. Raise --max-connections.")])

    def close(self) -> None:
        with self._lock:
            clients = [*self._clients]
        for client in clients:
            client.shut_down(socket.SHUT_RDWR)
        deadline = time.monotonic() + _SEND_SECONDS
        for client in clients:
            client.thread.join(deadline - time.monotonic())

    def _make_room(self) -> bool:
        """When the server is full, the client that has been silent longest gives way."""
        if len(self._clients) < self._most:
            return True
        idlest = min(self._clients, key=lambda client: client.last_message)
        if time.monotonic() - idlest.last_message < _YIELDS_AFTER_SECONDS:
            return False
        self._clients.remove(idlest)
        idlest.was_evicted = True
        idlest.shut_down(socket.SHUT_RD)
        return True

    def _attend(self, client: _Client, host: str) -> None:
        conversation = Conversation(self._service, self._handovers, host)
        try:
            with suppress(OSError):  # It left, or does not read.
                try:
                    self._converse(client, conversation)
                except (EhtnnError, *_MALFORMED) as error:
                    text = str(error)[:300] if isinstance(error, EhtnnError) else "A message is malformed."
                    client.send([_refusal(text), *conversation.farewell()])
        finally:
            conversation.close()
            with self._lock:
                self._clients.discard(client)
                client.connection.close()

    def _converse(self, client: _Client, conversation: Conversation) -> None:
        reader = MessageReader()
        if client.connection.family in (socket.AF_INET, socket.AF_INET6):
            client.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        while (received := client.connection.recv(_READ_BYTES)) and not client.was_evicted:
            for event in reader.feed(received):
                client.last_message = time.monotonic()
                if replies := conversation.answer(event):
                    client.send(replies)
            if 0 < reader.chunk_bytes < _SHORT_CHUNK_BYTES and len(received) < _READ_BYTES // 4:
                time.sleep(_GATHER_SECONDS)
        if client.was_evicted:
            raise UsageError(
                f"A silent client gave way, as the server has {self._most}. Raise --max-connections."
            )


def _refusal(text: str) -> Event:
    log.warning("A client was dropped: %r", text)
    return Error(text).event()
