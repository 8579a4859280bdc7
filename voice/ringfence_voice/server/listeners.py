"""The ports that a server listens on, and taking what arrives at them."""

import asyncio
import contextlib
import logging
import resource
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from ringfence import RingfenceError
from ringfence.common.tasks import Tasks

from .settings import ServerSettings

log = logging.getLogger("ringfence")
HTTP, SIP, AUDIOSOCKET = "http", "sip", "audiosocket"
MAX_DATAGRAM = 65_535
WANTED_DESCRIPTORS = 65_536


class Door(Protocol):
    def take_connection(self, kind: str, connection: socket.socket) -> None: ...

    def take_datagram(self, data: bytes, source: tuple[str, int]) -> None: ...


@dataclass
class Listeners:
    ports: dict[str, int] = field(default_factory=dict)
    tcp: dict[str, socket.socket] = field(default_factory=dict)  # a worker has none: it is handed connections
    sip_udp: socket.socket | None = None

    @contextlib.asynccontextmanager
    async def feeding(self, door: Door) -> AsyncIterator[None]:
        loop, accepting = asyncio.get_running_loop(), Tasks()
        for kind, listener in self.tcp.items():
            accepting.start(_accept(listener, kind, door.take_connection))
        if udp := self.sip_udp:
            loop.add_reader(udp.fileno(), _read_datagram, udp, door)
        try:
            yield
        finally:
            if udp:
                loop.remove_reader(udp.fileno())
            await accepting.cancel()


async def _accept(listener: socket.socket, kind: str, take: Callable[[str, socket.socket], None]) -> None:
    while True:
        try:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError as error:
            log.error("cannot accept a connection: %s", error.strerror)
            await asyncio.sleep(0.5)
        else:
            take(kind, connection)


def _read_datagram(udp: socket.socket, door: Door) -> None:
    try:
        data, source = udp.recvfrom(MAX_DATAGRAM)
    except OSError:
        return
    door.take_datagram(data, source[:2])


@contextlib.contextmanager
def listen(settings: ServerSettings) -> Iterator[Listeners]:
    """Claim the ports. Do this before loading models, so that a busy one is reported at once."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, WANTED_DESCRIPTORS)), hard))
    phone_host, listeners = settings.phone_host or settings.host, Listeners()
    wanted = (
        (HTTP, settings.host, settings.port, "--host and --port"),
        (SIP, phone_host, settings.sip_port, "--phone-host and --sip-port"),
        (AUDIOSOCKET, phone_host, settings.audiosocket_port, "--phone-host and --audiosocket-port"),
    )
    with contextlib.ExitStack() as opened:
        for kind, host, port, options in wanted:
            if port is None:
                continue
            try:
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                tcp = listeners.tcp[kind] = opened.enter_context(
                    socket.create_server((host, port), family=family, backlog=512)
                )
                tcp.setblocking(False)
                listeners.ports[kind] = tcp.getsockname()[1]
                if kind == SIP:
                    udp = listeners.sip_udp = opened.enter_context(socket.socket(family, socket.SOCK_DGRAM))
                    udp.bind(tcp.getsockname())
                    udp.setblocking(False)
            except OSError as error:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise RingfenceError(f"Cannot listen on {host} port {port}: {cause}. See {options}.") from None
        yield listeners
