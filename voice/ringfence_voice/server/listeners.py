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

from ..transports.protocol import Transport
from .settings import ServerSettings

log = logging.getLogger("ringfence")
HTTP = "http"
MAX_DATAGRAM = 65_535
WANTED_DESCRIPTORS = 65_536


class Receiver(Protocol):
    """A server, or the supervisor of several. `name` is a transport's, or HTTP."""

    def take_connection(self, name: str, connection: socket.socket) -> None: ...

    def take_datagram(self, name: str, data: bytes, source: tuple[str, int]) -> None: ...


@dataclass
class Listeners:
    ports: dict[str, int] = field(default_factory=dict)
    tcp: dict[str, socket.socket] = field(default_factory=dict)  # with --workers, only the supervisor has these
    udp: dict[str, socket.socket] = field(default_factory=dict)

    @contextlib.asynccontextmanager
    async def dispatching(self, receiver: Receiver) -> AsyncIterator[None]:
        loop, accepting = asyncio.get_running_loop(), Tasks()
        for name, listener in self.tcp.items():
            accepting.start(_accept(listener, name, receiver.take_connection))
        for name, udp in self.udp.items():
            loop.add_reader(udp.fileno(), _read_datagram, udp, name, receiver)
        try:
            yield
        finally:
            for udp in self.udp.values():
                loop.remove_reader(udp.fileno())
            await accepting.cancel()


async def _accept(listener: socket.socket, name: str, take: Callable[[str, socket.socket], None]) -> None:
    while True:
        try:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError as error:
            log.error("cannot accept a connection: %s", error.strerror)
            await asyncio.sleep(0.5)
        else:
            take(name, connection)


def _read_datagram(udp: socket.socket, name: str, receiver: Receiver) -> None:
    try:
        data, source = udp.recvfrom(MAX_DATAGRAM)
    except OSError:
        return
    receiver.take_datagram(name, data, source[:2])


@contextlib.contextmanager
def listen(settings: ServerSettings, transports: list[Transport], http: bool = True) -> Iterator[Listeners]:
    """Claim the ports. Do this before loading models, so that a busy one is reported at once."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, WANTED_DESCRIPTORS)), hard))
    phone_host, listeners = settings.phone_host or settings.host, Listeners()
    wanted: list[tuple[str, str, int | None, bool, str]] = [
        (HTTP, settings.host, settings.port if http else None, False, "--host and --port")
    ]
    for each in transports:
        wanted.append((each.name, phone_host, each.port, each.takes_datagrams, f"--phone-host and {each.port_setting}"))
    with contextlib.ExitStack() as opened:
        for name, host, port, takes_datagrams, options in wanted:
            if port is None:
                continue
            try:
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                tcp = listeners.tcp[name] = opened.enter_context(
                    socket.create_server((host, port), family=family, backlog=512)
                )
                tcp.setblocking(False)
                listeners.ports[name] = tcp.getsockname()[1]
                if takes_datagrams:
                    udp = listeners.udp[name] = opened.enter_context(socket.socket(family, socket.SOCK_DGRAM))
                    udp.bind(tcp.getsockname())
                    udp.setblocking(False)
            except OSError as error:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise RingfenceError(f"Cannot listen on {host} port {port}: {cause}. See {options}.") from None
        yield listeners
