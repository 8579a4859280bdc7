"""ICE as a server needs it. aiortc has no settings for any of this, so its connection is given a subclass."""

import asyncio
import socket
from collections.abc import Callable

from aioice import Candidate, Connection, stun, turn
from aioice.candidate import candidate_foundation, candidate_priority
from aioice.ice import CandidatePair, StunProtocol, server_reflexive_candidate
from aiortc import RTCIceServer, RTCPeerConnection

from ...common.addresses import is_loopback
from .ice_servers import ice_configuration
from .ports import MediaPort
from .settings import WebRtcSettings

MAX_CANDIDATES = 32
LOOK_EVERY_S = 0.5
CONSENT_EVERY_S = 5.0


class _ServerConnection(Connection):
    port: MediaPort
    settings: WebRtcSettings
    on_outage: Callable[[bool], None]
    on_dead: Callable[[], None]
    _is_cut_off = False

    async def get_component_candidates(self, component: int, addresses: list[str], timeout: int = 5) -> list[Candidate]:
        """From our own sockets. aioice would take any port, on every interface but loopback."""
        own = []
        while self.port.sockets:
            own.append(await self._listen_on(self.port.sockets.pop(0), component))
        candidates = [each.local_candidate for each in own]
        if advertised := self.settings.webrtc_advertise:
            candidates.append(_candidate("srflx", component, advertised, candidates[0].port, candidates[0]))
        asking = [self._ask_stun(each, timeout) for each in own]
        found = await asyncio.gather(super().get_component_candidates(component, [], timeout), *asking)
        return candidates + [candidate for each in found for candidate in each]

    async def _listen_on(self, udp: socket.socket, component: int) -> StunProtocol:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, turn.UDP_SOCKET_BUFFER_SIZE)
        protocol = StunProtocol(self)
        protocol.local_candidate = _candidate("host", component, *udp.getsockname()[:2])
        await asyncio.get_running_loop().create_datagram_endpoint(lambda: protocol, sock=udp)
        self._protocols.append(protocol)
        return protocol

    async def _ask_stun(self, protocol: StunProtocol, timeout: float) -> list[Candidate]:
        host = protocol.local_candidate.host
        if not self.stun_server or ":" in host or is_loopback(host):  # aioice asks over IPv4 alone
            return []
        try:
            return [(await asyncio.wait_for(server_reflexive_candidate(protocol, self.stun_server), timeout))[0]]
        except (OSError, KeyError, stun.TransactionError):
            return []

    async def query_consent(self) -> None:
        """aioice's own takes 30 s to notice an outage, and ends any call whose round trip is over half a second."""
        clock = asyncio.get_running_loop().time
        consented_at = clock()
        while clock() - consented_at < self.settings.line_timeout:
            pair = self._nominated[1]
            heard = pair.stats.packets_received
            await asyncio.sleep(LOOK_EVERY_S)
            is_due = clock() - consented_at > min(CONSENT_EVERY_S, self.settings.line_timeout / 3)
            if (is_due or pair.stats.packets_received == heard) and await self._consents(pair):
                consented_at, self._is_cut_off = clock(), False
            else:
                self._is_cut_off = pair.stats.packets_received == heard
            self.on_outage(self._is_cut_off)
        self.on_dead()

    async def _consents(self, pair: CandidatePair) -> bool:
        request, key = self.build_request(pair, nominate=False), (self.remote_password or "").encode()
        try:
            await pair.protocol.request(request, pair.remote_addr, key, retransmissions=1)
        except stun.TransactionError:
            return False
        return True

    def request_received(self, message: stun.Message, addr: tuple[str, int], protocol: StunProtocol) -> None:
        """An address whose checks go unanswered is never paired, and so nothing else is taken from it either."""
        if self.port.accepts(addr[0]):
            super().request_received(message, addr, protocol)

    def check_complete(self, pair: CandidatePair) -> None:
        """A NAT may give the browser a new address after an outage, and aioice would keep to the old one."""
        super().check_complete(pair)
        if self._is_cut_off and pair.nominated and pair.state == CandidatePair.State.SUCCEEDED:
            self._nominated[pair.component] = pair


def _candidate(kind: str, component: int, host: str, port: int, base: Candidate | None = None) -> Candidate:
    return Candidate(
        foundation=candidate_foundation(kind, "udp", host),
        component=component,
        transport="udp",
        priority=candidate_priority(component, kind),
        host=host,
        port=port,
        type=kind,
        related_address=base.host if base else None,
        related_port=base.port if base else None,
    )


def take_over(
    peer: RTCPeerConnection,
    port: MediaPort,
    settings: WebRtcSettings,
    on_outage: Callable[[bool], None],
    on_dead: Callable[[], None],
) -> None:
    (audio,) = peer.getTransceivers()
    if peer.sctp and peer.sctp.transport is not audio.receiver.transport:
        raise ValueError("its audio and its data channel must be in one BUNDLE group")
    connection = audio.receiver.transport.transport._connection
    connection.__class__ = _ServerConnection
    vars(connection).update(port=port, settings=settings, on_outage=on_outage, on_dead=on_dead)


def server_side_ice(settings: WebRtcSettings) -> list[RTCIceServer]:
    """An empty list, not None, or aiortc would ask a public STUN server."""
    return [RTCIceServer(**server) for server in ice_configuration(settings)]


def with_reachable_candidates(sdp: str, port: MediaPort) -> str:
    """Drop the candidates that we should not probe. A client's own checks still tell us where it is."""
    kept, candidates = [], 0
    for line in sdp.splitlines():
        if line.startswith("a=candidate:"):
            address = [*line.split(), *[""] * 5][4]
            candidates += 1
            if candidates > MAX_CANDIDATES or not port.may_probe(address):
                continue
        if line and line != "a=end-of-candidates":
            kept.append(line)
    return "\r\n".join(kept) + "\r\n"
