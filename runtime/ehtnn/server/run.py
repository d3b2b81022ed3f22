"""Binding the server's address, announcing it if asked, and stopping cleanly."""

import asyncio
import errno
import ipaddress
import logging
import os
import re
import signal
import socket
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ehtnn.errors import UsageError
from ehtnn.server.connections import Connections

_BACKLOG = 1_024

log = logging.getLogger(__name__)


async def run_server(connections: Connections, uri: str, discovery: bool) -> None:
    """Until SIGTERM or Ctrl-C. Raises UsageError for an address that is malformed or taken."""
    stop = asyncio.Event()
    with suppress(NotImplementedError):  # Windows has no such handlers.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    with _listening(uri) as listener, closing(connections):
        address = listener.getsockname()
        is_local = isinstance(address, str) or ipaddress.ip_address(address[0]).is_loopback
        if discovery:
            if is_local or ":" in address[0]:
                raise UsageError("Discovery needs an IPv4 address on the network: --uri tcp://0.0.0.0:10400.")
            _announcement = await _announce(*address)
        log.info(
            "Serving on %s", uri if isinstance(address, str) else f"{uri.rpartition(':')[0]}:{address[1]}"
        )
        if not is_local:
            log.warning(
                "Wyoming has no passwords or encryption, so use this only on a network that you trust."
            )
        async with asyncio.TaskGroup() as tasks:
            accepting = tasks.create_task(accept_clients(listener, connections))
            await stop.wait()
            accepting.cancel()


async def accept_clients(listener: socket.socket, connections: Connections) -> None:
    """Until it is cancelled."""
    listener.setblocking(False)
    while True:
        try:
            connection, address = await asyncio.get_running_loop().sock_accept(listener)
        except OSError as error:  # Such as too many open files, which passes when a client leaves.
            log.warning("Cannot accept a client: %s.", error.strerror)
            await asyncio.sleep(1)
        else:
            connections.serve(connection, address[0] if isinstance(address, tuple) else "")
            await asyncio.sleep(0)  # Or a queue of clients would hold a signal up.


@contextmanager
def _listening(uri: str) -> Iterator[socket.socket]:
    with ExitStack() as stack:
        try:
            parts = urlsplit(uri)
            if parts.scheme == "unix" and parts.path and not parts.netloc and hasattr(socket, "AF_UNIX"):
                listener = stack.enter_context(_unix_listener(Path(parts.path)))
            elif parts.scheme == "tcp" and parts.hostname and parts.port is not None:
                # Of the addresses that a name such as localhost has, IPv4 is preferred.
                found = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_STREAM)
                family, *_, address = min(found, key=lambda entry: entry[0])
                listener = stack.enter_context(socket.create_server(address, family=family, backlog=_BACKLOG))
            else:
                raise ValueError(uri)
        except ValueError:
            raise UsageError(
                f"{uri!r} is no address. Give one such as tcp://127.0.0.1:10400 or unix:///run/ehtnn.sock."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Cannot serve on {uri} ({error.strerror or error}). Choose another --uri."
            ) from error
        yield listener


@contextmanager
def _unix_listener(path: Path) -> Iterator[socket.socket]:
    """It replaces only a socket that nothing listens on, and removes its own file at the end."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(_BACKLOG)
        own = path.stat()
        try:
            yield listener
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(path.stat(), own):
                    path.unlink()


async def _announce(host: str, port: int) -> object:
    from wyoming.zeroconf import HomeAssistantZeroconf
    from zeroconf import Error

    # Two Pis often have the same host name.
    machine = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname())[:40]
    name = f"ehtnn-{machine}-{uuid.getnode() % 0x10000:04x}-{port}"
    try:
        announcement = HomeAssistantZeroconf(port, name, None if host == "0.0.0.0" else host)
        await announcement.register_server()
    except (OSError, Error) as error:
        raise UsageError(
            f"Discovery failed ({error!r}). Leave it off, and add the server by its address."
        ) from error
    return announcement
