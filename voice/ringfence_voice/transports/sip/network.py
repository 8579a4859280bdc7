"""Carrying SIP messages over UDP and TCP, from allow-listed peers only."""

import asyncio
import contextlib
import ipaddress
import logging
import re
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from .messages import MAX_BYTES, Message, Refusal, parse, refusal_of
from .settings import SipSettings

log = logging.getLogger("ringfence")
MESSAGE_WITHIN_S = 10.0
IDLE_S = 5 * 3600.0  # a quiet connection may carry a long call
MAX_UNSENT_BYTES = 1 << 20
CONTENT_LENGTH = re.compile(rb"\r\n(?:content-length|l)[ \t]*:[ \t]*([0-9]{1,9})[ \t]*\r\n", re.IGNORECASE)


@dataclass(frozen=True)
class Peer:
    address: tuple[str, int]
    connection: asyncio.StreamWriter | None = None

    @property
    def transport(self) -> str:
        return "TCP" if self.connection else "UDP"


class Network:
    def __init__(self, udp: socket.socket, settings: SipSettings) -> None:
        self.on_message: Callable[[Message, Peer], None] = lambda message, peer: None
        self.family = udp.family
        self.host, self.port = udp.getsockname()[:2]
        self.server_addresses: set[str] = set()  # of --sip-server, which needs no place in --allow-peers
        self._udp, self._settings = udp, settings
        self._warned_at = 0.0

    def allows(self, address: str) -> bool:
        return address in self.server_addresses or self._settings.allows_peer(address)

    def own_address(self, peer: Peer) -> str:
        """Where that peer can reach us."""
        if self._settings.sip_advertise or not ipaddress.ip_address(self.host).is_unspecified:
            return self._settings.sip_advertise or str(self.host)
        with socket.socket(self.family, socket.SOCK_DGRAM) as probe:
            probe.connect(peer.address)  # only consults the routes
            return str(probe.getsockname()[0])

    def sent_by(self, peer: Peer) -> str:
        host = self.own_address(peer)
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    def send(self, data: bytes, peer: Peer) -> None:
        if not peer.connection:
            with contextlib.suppress(OSError):  # as good as lost on the way
                self._udp.sendto(data, peer.address)
        elif peer.connection.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            peer.connection.transport.abort()
        elif not peer.connection.is_closing():
            peer.connection.write(data)

    def receive_datagram(self, data: bytes, source: tuple[str, int]) -> None:
        self._receive(data, Peer(source))

    def _receive(self, data: bytes, peer: Peer) -> None:
        if not data.strip(b"\r\n\0"):  # a keep-alive
            return
        try:
            self._check_allowed(peer)
            message = parse(data)
        except Refusal as refusal:
            self._refuse(data, peer, refusal)
        else:
            self.on_message(message, peer)

    def _check_allowed(self, peer: Peer) -> None:
        if not self.allows(peer.address[0]):
            if time.monotonic() - self._warned_at > 10:
                self._warned_at = time.monotonic()
                log.warning("refusing SIP from %s, which is not in --allow-peers", peer.address[0])
            raise Refusal(403)

    def _refuse(self, data: bytes, peer: Peer, refusal: Refusal) -> None:
        if response := refusal_of(data, refusal.code):
            self.send(response, peer)

    async def serve(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=connection, limit=MAX_BYTES)
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError, asyncio.LimitOverrunError):
            peer, head, patience = Peer(connection.getpeername()[:2], writer), b"", MESSAGE_WITHIN_S
            try:
                self._check_allowed(peer)
                while True:
                    head = await asyncio.wait_for(reader.readexactly(1), patience)
                    if head in b"\r\n":
                        continue
                    async with asyncio.timeout(MESSAGE_WITHIN_S):
                        head += await reader.readuntil(b"\r\n\r\n")
                        if not (size := CONTENT_LENGTH.search(head)) or len(head) + int(size[1]) > MAX_BYTES:
                            raise Refusal(513 if size else 400)  # and the next message cannot be found
                        self._receive(head + await reader.readexactly(int(size[1])), peer)
                    patience = IDLE_S
            except Refusal as refusal:
                self._refuse(head, peer, refusal)
