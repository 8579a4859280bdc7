"""Carrying SIP messages over UDP, TCP and TLS, from allow-listed peers only."""

import asyncio
import contextlib
import contextvars
import ipaddress
import logging
import socket
import time
from collections.abc import Callable
from dataclasses import replace

from ringfence.common.tasks import Tasks

from ..protocol import TransportContext
from .flows import call_id_in
from .messages import MAX_BYTES, Message, Refusal, parse, refusal_of
from .peer import Peer, sender_of
from .relay import Relay, take_relayed
from .settings import SipSettings
from .streams import IDLE_S, MESSAGE_WITHIN_S, Unframed, accept, messages_in, write
from .tls import Certificates, cause_of

log = logging.getLogger("ringfence")
CONNECT_WITHIN_S = 5.0
KEEP_ALIVE = b"\r\n\r\n"
KEEP_ALIVE_S = 25.0  # NATs forget a quiet flow after as little as 30 s


class Unreachable(Exception):
    """No connection could be made. It says why."""


class Network:
    def __init__(self, context: TransportContext, settings: SipSettings, certificates: Certificates | None) -> None:
        self.on_message: Callable[[Message, Peer], None] = lambda message, peer: None
        self.is_in_call: Callable[[str, str], bool] = lambda address, call_id: False
        host = settings.phone_host or settings.host
        self.family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.host = str(socket.getaddrinfo(host, None, self.family)[0][4][0])
        self.ports = {"UDP": context.port, "TCP": context.port, "TLS": None}  # on which we listen
        self.process_index = context.process_index
        self.server_addresses: set[str] = set()  # of --sip-server, which needs no place in --allow-peers
        self._context, self._settings, self._certificates = context, settings, certificates
        self._tasks = Tasks()
        self._opened: dict[Peer, asyncio.Future[Peer | str]] = {}  # by us; or why not
        self._warned_at = 0.0
        if context.shared_folder:
            self._tasks.start(take_relayed(context.shared_folder, self.process_index, self._carry, self._tasks))

    def allows(self, address: str) -> bool:
        return address in self.server_addresses or self._settings.allows_peer(address)

    def own_address(self, peer: Peer) -> str:
        """Where that peer can reach us."""
        if self._settings.sip_advertise or not ipaddress.ip_address(self.host).is_unspecified:
            return self._settings.sip_advertise or self.host
        with socket.socket(self.family, socket.SOCK_DGRAM) as probe:
            probe.connect(peer.address)  # only consults the routes
            return str(probe.getsockname()[0])

    def sent_by(self, peer: Peer) -> str:
        host = (peer.transport == "TLS" and self._settings.sip_hostname) or self.own_address(peer)
        port = peer.own_port or self.ports[peer.transport]
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def send(self, data: bytes, peer: Peer) -> None:
        if peer.connection:
            write(peer.connection, data)
        elif peer.transport == "UDP" and self._context.udp:
            with contextlib.suppress(OSError):  # as good as lost on the way
                self._context.udp.sendto(data, peer.address)

    def receive_datagram(self, data: bytes, source: tuple[str, int]) -> None:
        if data.strip(b"\r\n\0"):  # or it is a keep-alive
            self._receive(data, sender_of(data, source))

    def _receive(self, data: bytes, peer: Peer) -> None:
        address = peer.address[0]
        try:
            # A call outlasts the DNS record that let its peer in.
            if not (self.allows(address) or self.is_in_call(address, (call_id_in(data) or b"").decode("latin-1"))):
                self._warn(address, "it is not in --allow-peers")
                raise Refusal(403)
            message = parse(data)
        except Refusal as refusal:
            self._refuse(data, peer, refusal)
        else:
            self.on_message(message, peer)

    def _warn(self, address: str, cause: str) -> None:
        if time.monotonic() - self._warned_at > 10:
            self._warned_at = time.monotonic()
            log.warning("refusing SIP from %s: %s", address, cause)

    def _refuse(self, data: bytes, peer: Peer, refusal: Refusal) -> None:
        if response := refusal_of(data, refusal.code):
            self.send(response, peer)

    async def serve(self, connection: socket.socket, transport: str) -> None:
        """A connection that a peer has made."""
        address, own_port = connection.getpeername()[:2], connection.getsockname()[1]
        if not self.allows(address[0]):
            self._warn(address[0], "it is not in --allow-peers")
            connection.close()
            return
        try:
            tls = self._certificates.accepting if self._certificates and transport == "TLS" else None
            reader, writer = await accept(connection, tls)
        except OSError as error:
            self._warn(address[0], cause_of(error))
        else:
            await self._hold(reader, Peer(address, transport, "", writer, own_port), MESSAGE_WITHIN_S)

    async def reach(self, peer: Peer) -> Peer:
        """The peer, with a connection if it needs one. Calls share those that we make. Raises Unreachable."""
        if peer.transport == "UDP" or peer.is_connected:
            return peer
        if (wanted := Peer(peer.address, peer.transport, peer.name)) not in self._opened:
            self._opened[wanted] = asyncio.get_running_loop().create_future()
            # It will carry other calls too, so it takes nothing from the request that asked for this one.
            contextvars.Context().run(self._tasks.start, self._connect(wanted))
        if isinstance(outcome := await asyncio.shield(self._opened[wanted]), str):
            raise Unreachable(f"{peer.address[0]} port {peer.address[1]} over {peer.transport}: {outcome}")
        return outcome

    async def _connect(self, wanted: Peer) -> None:
        tls = self._certificates.connecting if self._certificates and wanted.transport == "TLS" else None
        try:
            async with asyncio.timeout(CONNECT_WITHIN_S):
                reader, writer = await asyncio.open_connection(
                    *wanted.address,
                    local_addr=(self.host, 0),
                    ssl=tls,
                    server_hostname=wanted.name if tls else None,
                    limit=MAX_BYTES,
                )
        except (OSError, ValueError) as error:
            self._opened.pop(wanted).set_result(cause_of(error) if isinstance(error, OSError) else "a bad name")
            return
        # If we do not listen, this connection is the only way to us.
        own_port = self.ports[wanted.transport] or writer.get_extra_info("sockname")[1]
        self._opened[wanted].set_result(peer := replace(wanted, connection=writer, own_port=own_port))
        try:
            await self._hold(reader, peer, IDLE_S)
        finally:
            del self._opened[wanted]

    async def _hold(self, reader: asyncio.StreamReader, peer: Peer, first_within: float) -> None:
        if not (folder := self._context.shared_folder):
            await self._carry(reader, peer, first_within)
            return
        with contextlib.closing(Relay(folder, self.process_index, self._context.processes, peer, self._tasks)) as relay:
            await self._carry(reader, peer, first_within, relay)

    async def _carry(
        self, reader: asyncio.StreamReader, peer: Peer, first_within: float = IDLE_S, relay: Relay | None = None
    ) -> None:
        assert peer.connection
        with contextlib.closing(peer.connection):
            try:
                async for data in messages_in(reader, first_within):
                    if not (relay and await relay.passes_on(data)):
                        self._receive(data, peer)
            except Unframed as refusal:
                self._refuse(refusal.head, peer, refusal)

    async def aclose(self) -> None:
        await self._tasks.cancel()
