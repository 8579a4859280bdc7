"""Finding where a SIP server listens (RFC 3263, without NAPTR)."""

import asyncio
import ipaddress
import re
import socket
from typing import NamedTuple

import dns.asyncresolver
import dns.exception
import dns.name
import dns.resolver

SERVICES = {"UDP": "_sip._udp", "TCP": "_sip._tcp", "TLS": "_sips._tcp"}
LOOKUP_WITHIN_S = 3.0
MAX_TARGETS = 16
_URI = re.compile(
    r"(sips?):(?:[^@]*+@)?(?:([a-z0-9_.-]{1,253})|\[([0-9a-f:.]{2,45})\])(?::([0-9]{1,5}))?(;[^?]*+)?(?:\?.*)?",
    re.IGNORECASE | re.ASCII,
)


class Hop(NamedTuple):
    """What a URI says of the way to it."""

    host: str
    port: int | None
    transport: str

    @property
    def address(self) -> str | None:
        """None if the host is a name."""
        try:
            return str(ipaddress.ip_address(self.host))
        except ValueError:
            return None

    @property
    def authority(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")

    @property
    def usual_port(self) -> int:
        return self.port or (5061 if self.transport == "TLS" else 5060)


def hop_to(uri: str) -> Hop | None:
    if not (found := _URI.fullmatch(uri)) or not 0 < int(found[4] or 1) <= 65535:
        return None
    named = re.search(r";transport=(tcp|tls)(?:;|$)", found[5] or "", re.IGNORECASE | re.ASCII)
    transport = "TLS" if found[1].lower() == "sips" else named[1].upper() if named else "UDP"
    return Hop(found[2] or found[3], int(found[4]) if found[4] else None, transport)


async def locate(hop: Hop, family: socket.AddressFamily, patient: bool = False) -> list[tuple[str, int]]:
    """Addresses, in the order in which to try them. Raises OSError.

    If DNS cannot say whether there are SRV records, the name's own addresses are used, unless we can be `patient`.
    """
    targets = [(hop.host, hop.usual_port)]
    if not (hop.port or hop.address or hop.host == "localhost"):
        try:
            targets = await _srv_targets(hop)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            pass
        except dns.exception.DNSException:
            if patient:
                raise OSError("DNS did not answer") from None
    found = await asyncio.gather(*(_addresses(host, port, family) for host, port in targets))
    if not any(found):
        raise OSError("it has no address" if targets else "its SRV record says that it takes no calls")
    return list(dict.fromkeys(address for addresses in found for address in addresses))


async def _srv_targets(hop: Hop) -> list[tuple[str, int]]:
    answer = await dns.asyncresolver.resolve(f"{SERVICES[hop.transport]}.{hop.host}", "SRV", lifetime=LOOKUP_WITHIN_S)
    assert answer.rrset
    records = [each for each in answer.rrset.processing_order() if each.target != dns.name.root]  # type: ignore[attr-defined]
    return [(each.target.to_text(omit_final_dot=True), each.port) for each in records[:MAX_TARGETS]]  # type: ignore[attr-defined]


async def _addresses(host: str, port: int, family: socket.AddressFamily) -> list[tuple[str, int]]:
    """From the system, which also knows its hosts file."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, family=family, type=socket.SOCK_DGRAM)
    except (OSError, ValueError):
        return []
    return [(str(each[4][0]), port) for each in found]
