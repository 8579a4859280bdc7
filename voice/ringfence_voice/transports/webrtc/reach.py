"""Where WebRTC's audio listens, and which browsers can get to it."""

import ipaddress
import socket
from dataclasses import dataclass

import psutil

from ...common.addresses import is_loopback
from .settings import WebRtcSettings


@dataclass(frozen=True)
class Reach:
    where: str
    warning: str = ""  # who cannot connect, and the cure

    def __str__(self) -> str:
        return ". ".join(filter(None, [self.where, self.warning]))


def interface_addresses() -> list[str]:
    """Those that ICE may offer: not loopback, and not IPv6's link-local ones."""
    found = (each for interface in psutil.net_if_addrs().values() for each in interface)
    addresses = (each.address for each in found if each.family in (socket.AF_INET, socket.AF_INET6))
    return [address for address in dict.fromkeys(addresses) if not (is_loopback(address) or "%" in address)]


def media_addresses(settings: WebRtcSettings) -> list[str]:
    host = settings.webrtc_host or settings.host
    address = "127.0.0.1" if host == "localhost" else str(socket.getaddrinfo(host, None)[0][4][0])
    return (interface_addresses() or ["127.0.0.1"]) if ipaddress.ip_address(address).is_unspecified else [address]


def reach_of(settings: WebRtcSettings) -> Reach:
    addresses, ports, advertised = media_addresses(settings), settings.webrtc_ports, settings.webrtc_advertise
    where = f"UDP ports {ports[0]}-{ports[-1]}" if ports else "any UDP port"
    where += f" on {', '.join(addresses)}" + f", advertised as {advertised}" * bool(advertised)
    if settings.has_relay:
        return Reach(f"{where}, or a TURN relay")
    if all(map(is_loopback, addresses)):
        return Reach(where, "No browser on another machine can connect: set --webrtc-host")
    if advertised or settings.ice_servers:
        return Reach(where)
    public = {each.version for each in map(ipaddress.ip_address, addresses) if each.is_global}
    if 4 in public:
        return Reach(where)
    who = "without IPv6" if public else "outside this network"
    return Reach(where, f"No browser {who} can connect: set --webrtc-advertise to the public address")
