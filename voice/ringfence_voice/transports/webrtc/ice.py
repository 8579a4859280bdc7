"""Keeps WebRTC's traffic to the address that the server was told to use."""

import ipaddress
import socket
from typing import Any

from aiortc import RTCIceServer, RTCPeerConnection

from ...common.addresses import is_loopback
from .ice_servers import ice_configuration
from .settings import WebRtcSettings

MAX_CANDIDATES = 32


def server_side_ice(settings: WebRtcSettings) -> list[RTCIceServer]:
    """An empty list, not None, or aiortc would ask a public STUN server."""
    return [RTCIceServer(**server) for server in ice_configuration(settings)]


def bind_to_host(peer: RTCPeerConnection, host: str) -> None:
    """aiortc has no setting for this: it takes every interface but loopback."""
    address = (
        str(socket.getaddrinfo(host, None, flags=socket.AI_PASSIVE)[0][4][0]) if host != "localhost" else "127.0.0.1"
    )
    if ipaddress.ip_address(address).is_unspecified:
        return
    transports = [each.receiver.transport for each in peer.getTransceivers()] + (
        [peer.sctp.transport] if peer.sctp else []
    )
    for connection in {each.transport.iceGatherer._connection for each in transports}:

        async def gather(component: int, addresses: list[str], timeout: int = 5, own: Any = connection) -> Any:
            return await type(own).get_component_candidates(own, component, [address], timeout)

        connection.get_component_candidates = gather  # type: ignore[method-assign]


def with_reachable_candidates(sdp: str, host: str) -> str:
    """Drop the candidates that we should not probe. A client's own checks still tell us where it is."""
    kept, candidates = [], 0
    for line in sdp.splitlines():
        if line.startswith("a=candidate:"):
            address = [*line.split(), *[""] * 5][4]
            candidates += 1
            if candidates > MAX_CANDIDATES or address.endswith(".local") or is_loopback(address) != is_loopback(host):
                continue
        if line and line != "a=end-of-candidates":
            kept.append(line)
    return "\r\n".join(kept) + "\r\n"
