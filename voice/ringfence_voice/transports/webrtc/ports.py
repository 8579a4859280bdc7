"""The UDP port of one call. It is the same on each address, so that one rule on a NAT or a firewall covers it."""

import errno
import itertools
import logging
import random
import socket
from collections.abc import Iterable

from ...common.addresses import is_loopback
from ..protocol import Busy
from .reach import interface_addresses, media_addresses
from .settings import WebRtcSettings

log = logging.getLogger("ringfence")
TRIES_OF_ANY_PORT = 10


class MediaPort:
    """Raises Busy if no port is free. The connection takes the sockets out of the list, and `close` closes the rest."""

    def __init__(self, settings: WebRtcSettings, for_local_firefox: bool = False) -> None:
        addresses = media_addresses(settings)
        self._on_loopback, self._has_relay = all(map(is_loopback, addresses)), settings.has_relay
        self._only_from: list[str] | None = None
        # Firefox will not send to loopback. It gets the machine's other addresses, deaf to every other machine.
        if for_local_firefox and self._on_loopback and not (settings.webrtc_host or settings.ice_servers):
            addresses = self._only_from = addresses + interface_addresses()
        bound = (_bind(addresses, port) for port in _in_turn(settings.webrtc_ports))
        self.sockets = next((each for each in bound if each is not None), [])
        if not self.sockets:
            log.warning("refused a WebRTC call: no UDP port of --webrtc-ports is free on %s", ", ".join(addresses))
            raise Busy("full")

    def may_probe(self, address: str) -> bool:
        if is_loopback(address):
            return self._on_loopback
        return not address.endswith(".local") and (self._has_relay or not self._on_loopback)

    def accepts(self, address: str) -> bool:
        return self._only_from is None or address in self._only_from

    def close(self) -> None:
        for each in self.sockets:
            each.close()


def _in_turn(ports: range | None) -> Iterable[int]:
    """From a random start, since server processes share the range and know nothing of each other."""
    if ports is None:
        return [0] * TRIES_OF_ANY_PORT
    start = random.randrange(len(ports))
    return itertools.chain(ports[start:], ports[:start])


def _bind(addresses: list[str], port: int) -> list[socket.socket] | None:
    """None if the port is taken. An address that cannot be used at all is left out."""
    sockets: list[socket.socket] = []
    for address in addresses:
        udp = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            udp.bind((address, port))
        except OSError as error:
            udp.close()
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                for each in sockets:
                    each.close()
                return None
        else:
            sockets.append(udp)
            port = udp.getsockname()[1]
    return sockets
