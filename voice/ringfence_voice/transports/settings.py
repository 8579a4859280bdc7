"""The settings that several transports share. Each has its own beside it."""

import ipaddress
from typing import Annotated

from pydantic import BeforeValidator, Field

from ringfence.api.call import PHONE_NUMBER

from ..common.settings import CommaSeparated, IpAddress, Settings, matching

Network = Annotated[
    ipaddress.IPv4Network | ipaddress.IPv6Network,
    BeforeValidator(lambda text: ipaddress.ip_network(text, strict=False)),
]
LOOPBACK = (ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1"))


class LineSettings(Settings):
    """Every line"""

    host: str = Field("127.0.0.1", description="address to listen on, for HTTP and, by default, for every line")
    line_timeout: float = Field(
        30, ge=1, allow_inf_nan=False, description="seconds before a line that has gone dead is ended"
    )


class PhoneSettings(LineSettings):
    """Phone lines"""

    allow_dial: CommaSeparated[Annotated[str, matching(r"\+[1-9][0-9]{0,14}")]] = Field(
        (), description="prefixes that may be dialled, such as +1555,+4420"
    )
    caller_id: Annotated[str, matching(PHONE_NUMBER.pattern)] = Field(
        "", description="the number that outbound calls show, as +15550100"
    )
    phone_host: IpAddress = Field(
        "", description="IP address to listen on for SIP, RTP, AudioSocket and --transports; default: --host"
    )
    allow_peers: CommaSeparated[Network] = Field(
        (), description="addresses or networks let in to those; default: loopback"
    )

    def allows_peer(self, address: str) -> bool:
        peer = ipaddress.ip_address(address.partition("%")[0])
        return any(peer in network for network in self.allow_peers or LOOPBACK)
