"""The far end of one hop."""

import asyncio
import ipaddress
import re
from dataclasses import dataclass

_TOP_VIA = re.compile(rb"\n(?:via|v)[ \t]*:([^,\r\n]{0,1000})", re.IGNORECASE)
_SENT_BY = re.compile(rb"/\s*+UDP\s++(?:\[([^\]]*+)\]|([^\s:;]++))(?:\s*+:\s*+([0-9]{1,5})\b)?", re.IGNORECASE)


@dataclass(frozen=True)
class Peer:
    address: tuple[str, int]
    transport: str = "UDP"  # or TCP, or TLS
    name: str = ""  # that its certificate must hold, if it is we who connect
    connection: asyncio.StreamWriter | None = None
    own_port: int = 0  # at which it can reach us, once there is a connection

    @property
    def is_connected(self) -> bool:
        return self.connection is not None and not self.connection.is_closing()

    @property
    def is_lost(self) -> bool:
        return self.connection is not None and self.connection.is_closing()


def sender_of(datagram: bytes, source: tuple[str, int]) -> Peer:
    """Some servers send from one port and listen on another, which their Via names (RFC 3261 18.2.2)."""
    via = _TOP_VIA.search(datagram)
    if not via or re.search(rb";\s*+rport\b", via[1], re.IGNORECASE) or not (sent_by := _SENT_BY.search(via[1])):
        return Peer(source)
    host, port = (sent_by[1] or sent_by[2] or b"").decode("latin-1"), int(sent_by[3] or 5060)
    return Peer(source if _is_behind_nat(host, source[0]) or not 0 < port <= 65535 else (source[0], port))


def _is_behind_nat(claimed: str, seen: str) -> bool:
    """Then only the port that the request came from leads back."""
    try:
        address = ipaddress.ip_address(claimed)
    except ValueError:
        return False
    return not address.is_global and str(address) != seen
