from importlib.util import find_spec
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from ringfence import RingfenceError

from ...common.settings import IpAddress, PortNumber, flag, matching
from ..settings import PhoneSettings


def _even_ports(text: str) -> range:
    low, high = map(int, text.split("-"))
    if not 0 < low < high <= 65535:
        raise ValueError("it must be a range of ports")
    return range(low + low % 2, high + 1, 2)


class SipSettings(PhoneSettings):
    """SIP"""

    sip_port: PortNumber | None = Field(None, description="turns on SIP on this port, over UDP and TCP")
    sip_advertise: IpAddress = Field("", description="the IP address at which SIP peers reach this server, behind NAT")
    rtp_ports: Annotated[range, PlainValidator(_even_ports)] = Field(
        _even_ports("10000-19999"), description="UDP ports for SIP's audio; default: 10000-19999"
    )
    sip_server: Annotated[str, matching(r"([\w.-]+|\[[\w:]+\])(:\d{1,5})?")] = Field(
        "", description="the trunk or PBX to register with and dial through, as host:port"
    )
    sip_user: Annotated[str, matching(r"[\w.+~!*'()-]+")] = Field("", repr=False, description="the account there")
    sip_password: str = Field("", repr=False, description="its password")
    sip_register_seconds: int = Field(
        300, ge=0, le=86_400, description="how long a registration lasts; 0 not to register"
    )

    @model_validator(mode="after")
    def _check_sip(self) -> Self:
        if self.sip_port is not None and not find_spec("sipmessage"):
            raise RingfenceError("--sip-port needs the sip extra: pip install '.[sip]' in Ringfence's folder.")
        for option, needs in (("sip_server", "sip_port"), ("sip_user", "sip_server"), ("sip_password", "sip_user")):
            if getattr(self, option) and getattr(self, needs) in (None, ""):
                raise RingfenceError(f"{flag(option)} needs {flag(needs)}.")
        return self
