"""Settings for carriers, SIP and Asterisk."""

import base64
import ipaddress
from dataclasses import dataclass
from importlib.util import find_spec

from ringfence import RingfenceError
from ringfence.api.call import PHONE_NUMBER

from .fields import Network, between, http_url, listed, matching, networks, port_number, port_range, setting

LOOPBACK = networks("127.0.0.0/8, ::1")


def _prefixes(text: str) -> tuple[str, ...]:
    return tuple(map(matching(r"\+[1-9][0-9]{0,14}"), listed(text)))


def _public_key(text: str) -> bytes:
    if len(key := base64.b64decode(text, validate=True)) != 32:
        raise ValueError
    return key


def _address(text: str) -> str:
    return str(ipaddress.ip_address(text))


@dataclass(frozen=True, kw_only=True)
class PhoneSettings:
    """Phone lines"""

    twilio_auth_token: str = setting("", "turns on POST /twilio/voice", str, "TWILIO_AUTH_TOKEN")
    twilio_account_sid: str = setting("", "turns on calling out by Twilio", matching(r"\w+"), "TWILIO_ACCOUNT_SID")
    twilio_api_url: str = setting("https://api.twilio.com", "where Twilio's REST API is", http_url)
    telnyx_public_key: bytes = setting(b"", "in base64; turns on POST /telnyx/voice", _public_key, "TELNYX_PUBLIC_KEY")
    plivo_auth_token: str = setting("", "turns on POST /plivo/voice", str, "PLIVO_AUTH_TOKEN")
    allow_dial: tuple[str, ...] = setting((), "prefixes that may be dialled, such as +1555,+4420", _prefixes)
    caller_id: str = setting("", "the number that outbound calls show, as +15550100", matching(PHONE_NUMBER.pattern))
    phone_host: str = setting("", "IP address to listen on for SIP, RTP and AudioSocket; default: --host", _address)
    allow_peers: tuple[Network, ...] = setting((), "addresses or networks let in to those; default: loopback", networks)
    audiosocket_port: int | None = setting(None, "turns on Asterisk's AudioSocket on this port", port_number)
    sip_port: int | None = setting(None, "turns on SIP on this port, over UDP and TCP", port_number)
    sip_advertise: str = setting("", "the IP address at which SIP peers reach this server, behind NAT", _address)
    rtp_ports: range = setting(port_range("10000-19999"), "UDP ports for SIP's audio; default: 10000-19999", port_range)
    sip_server: str = setting(
        "",
        "the trunk or PBX to register with and dial through, as host:port",
        matching(r"([\w.-]+|\[[\w:]+\])(:\d{1,5})?"),
    )
    sip_user: str = setting("", "the account there", matching(r"[\w.+~!*'()-]+"))
    sip_password: str = setting("", "its password")
    sip_register_seconds: int = setting(300, "how long a registration lasts; 0 not to register", between(0, 86_400))

    def check_phones(self) -> None:
        if self.sip_port is not None and not find_spec("sipmessage"):
            raise RingfenceError("--sip-port needs the sip extra: pip install '.[sip]' in Ringfence's folder.")
        for option, needs in (("sip_server", "sip_port"), ("sip_user", "sip_server"), ("sip_password", "sip_user")):
            if getattr(self, option) and getattr(self, needs) in (None, ""):
                raise RingfenceError(f"--{option} needs --{needs}.".replace("_", "-"))

    def allows_peer(self, address: str) -> bool:
        peer = ipaddress.ip_address(address.partition("%")[0])
        return any(peer in network for network in self.allow_peers or LOOPBACK)
