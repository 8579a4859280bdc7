from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from ringfence import RingfenceError

from ...common.settings import IpAddress, PortNumber, flag, matching
from ..settings import PhoneSettings


def _even_ports(text: str) -> range:
    low, high = map(int, text.split("-"))
    ports = range(low + low % 2, high, 2)  # RTCP takes the port after each
    if not (ports and 0 < low < high <= 65535):
        raise ValueError("it must be a range with an even port and the one after it")
    return ports


User = Annotated[str, matching(r"[\w.+~!*'()-]+")]
NEEDS = {
    "sip_user": "sip_server",
    "sip_password": "sip_user",
    "sip_auth_user": "sip_password",
    "sip_from_user": "sip_server",
    "sip_transport": "sip_server",
    "sip_tls_port": "sip_cert",
    "sip_key": "sip_cert",
    "sip_client_ca": "sip_tls_port",
    "sip_hostname": "sip_tls_port",
}


class SipSettings(PhoneSettings):
    """SIP"""

    sip_port: PortNumber | None = Field(None, description="turns on SIP on this port, over UDP and TCP")
    sip_tls_port: PortNumber | None = Field(None, description="turns on SIP over TLS on this port, usually 5061")
    sip_cert: Path | None = Field(None, description="our certificate and its chain, as a PEM file")
    sip_key: Path | None = Field(None, repr=False, description="the file of its key, if that is another")
    sip_ca: Path | None = Field(
        None, description="a PEM file of the authorities that vouch for SIP servers; default: the system's"
    )
    sip_client_ca: Path | None = Field(
        None, description="a PEM file of authorities; peers that connect must show a certificate from one"
    )
    sip_hostname: Annotated[str, matching(r"[\w.-]+")] = Field(
        "", description="the name in our certificate, for peers that connect back over TLS"
    )
    sip_require_encryption: bool = Field(False, description="take and place only calls with both TLS and SRTP")
    sip_advertise: IpAddress = Field("", description="the IP address at which SIP peers reach this server, behind NAT")
    rtp_ports: Annotated[range, PlainValidator(_even_ports)] = Field(
        _even_ports("10000-19999"), description="UDP ports for SIP's audio; default: 10000-19999"
    )
    sip_server: Annotated[str, matching(r"([\w.-]{1,253}|\[[0-9a-fA-F:.]{2,45}\])(:\d{1,5})?")] = Field(
        "", description="the trunk or PBX to register with and dial through, as a domain or host:port"
    )
    sip_transport: Literal["udp", "tcp", "tls"] | None = Field(
        None, description="udp, tcp or tls, to reach it; default: tls with a TLS port or required encryption, or udp"
    )
    sip_user: User = Field("", repr=False, description="the account there")
    sip_auth_user: Annotated[str, matching(r"[!-~]+")] = Field(
        "", repr=False, description="its authentication id, if that is another name"
    )
    sip_from_user: User = Field(
        "", repr=False, description="whom outbound calls are from; default: the account if it registers, or --caller-id"
    )
    sip_password: str = Field("", repr=False, description="its password")
    sip_register_seconds: int = Field(
        300, ge=0, le=86_400, description="how long a registration lasts; 0 not to register"
    )

    @model_validator(mode="after")
    def _check_sip(self) -> Self:
        for option, needs in NEEDS.items():
            if getattr(self, option) not in (None, "") and getattr(self, needs) in (None, ""):
                raise RingfenceError(f"{flag(option)} needs {flag(needs)}.")
        if self.sip_require_encryption:
            if self.sip_port is not None:
                raise RingfenceError("--sip-port is not encrypted. With --sip-require-encryption, use --sip-tls-port.")
            if self.server_transport != "TLS":
                raise RingfenceError("--sip-require-encryption needs --sip-transport tls.")
            if not self.has_sip:
                raise RingfenceError("--sip-require-encryption needs --sip-tls-port or --sip-server.")
        if self.sip_server and self.server_transport == "UDP" and self.sip_port is None:
            raise RingfenceError("--sip-server needs --sip-port, or --sip-transport tls or tcp.")
        if (port := self.sip_server.rpartition("]")[2].partition(":")[2]) and not 0 < int(port) <= 65535:
            raise RingfenceError("--sip-server needs a port from 1 to 65535.")
        if self.has_sip and not find_spec("sipmessage"):
            raise RingfenceError("SIP needs the sip extra: pip install 'ringfence[sip]'")
        return self

    @property
    def has_sip(self) -> bool:
        return self.sip_port is not None or self.sip_tls_port is not None or bool(self.sip_server)

    @property
    def server_transport(self) -> str:
        encrypts = self.sip_require_encryption or self.sip_tls_port is not None
        return (self.sip_transport or ("tls" if encrypts else "udp")).upper()

    @property
    def registers(self) -> bool:
        return bool(self.sip_user and self.sip_register_seconds)
