"""Binding the server's address, announcing it if asked, and stopping cleanly."""

import asyncio
import ipaddress
import logging
import re
import signal
import socket
import uuid
from contextlib import suppress
from urllib.parse import urlsplit

from ehtnn.errors import UsageError
from ehtnn.server.connections import Connections

log = logging.getLogger(__name__)


async def run_server(connections: Connections, uri: str, discovery: bool) -> None:
    """Until SIGTERM or Ctrl-C."""
    server, stop = await _bind(connections, uri), asyncio.Event()
    try:
        address = server.sockets[0].getsockname()
        is_local = isinstance(address, str) or ipaddress.ip_address(address[0]).is_loopback
        if discovery:
            if is_local or ":" in address[0]:
                raise UsageError("Discovery needs an IPv4 address on the network: --uri tcp://0.0.0.0:10400.")
            _announcement = await _announce(*address)
        with suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        log.info(
            "Serving on %s", uri if isinstance(address, str) else f"{uri.rpartition(':')[0]}:{address[1]}"
        )
        if not is_local:
            log.warning(
                "Wyoming has no passwords or encryption, so use this only on a network that you trust."
            )
        await stop.wait()
    finally:
        server.close()
        connections.close()


async def _bind(connections: Connections, uri: str) -> asyncio.Server:
    try:
        parts = urlsplit(uri)
        if parts.scheme == "unix" and parts.path and not parts.netloc:
            return await asyncio.start_unix_server(connections, parts.path)
        if parts.scheme == "tcp" and parts.hostname and parts.port is not None:
            return await asyncio.start_server(connections, parts.hostname, parts.port, backlog=1_024)
    except ValueError:
        pass
    except OSError as error:
        raise UsageError(
            f"Cannot serve on {uri} ({error.strerror or error}). Choose another --uri."
        ) from error
    raise UsageError(
        f"{uri!r} is no address. Give one such as tcp://127.0.0.1:10400 or unix:///run/ehtnn.sock."
    )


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
