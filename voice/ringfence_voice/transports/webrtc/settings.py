from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from ringfence import RingfenceError

from ...common.settings import CommaSeparated, IpAddress, Secret, quoted
from ..settings import LineSettings


def _ports(text: str) -> range:
    low, high = map(int, text.split("-"))
    if not 0 < low <= high <= 65535:
        raise ValueError("it must be a range of ports")
    return range(low, high + 1)


class WebRtcSettings(LineSettings):
    """WebRTC"""

    webrtc_host: IpAddress = Field("", description="IP address to listen on for WebRTC's audio; default: --host")
    webrtc_advertise: IpAddress = Field(
        "", description="the IP address at which browsers reach this server, behind NAT"
    )
    webrtc_ports: Annotated[range | None, PlainValidator(_ports)] = Field(
        None, description="UDP ports for WebRTC's audio, one for each call, as 20000-20999; default: any"
    )
    ice_servers: CommaSeparated[str] = Field((), description="STUN and TURN URLs, with commas between")
    turn_username: str = Field("", description="user name for the TURN server")
    turn_password: str = Field("", repr=False, description="password for the TURN server")
    turn_secret: Secret = Field("", description="in place of those, coturn's static-auth-secret")

    @property
    def has_relay(self) -> bool:
        return any(url.startswith("turn") for url in self.ice_servers)

    @model_validator(mode="after")
    def _check_ice_servers(self) -> Self:
        for url in self.ice_servers:
            if not url.startswith(("stun:", "turn:", "turns:")):
                raise RingfenceError(f"--ice-servers takes stun:, turn: and turns: URLs, not {quoted(url)}.")
        return self
