"""The server's own settings, joined with those of the transports that come with it."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from ringfence import RingfenceError

from ..common.addresses import http_url, is_loopback, origin_of
from ..common.settings import CommaSeparated, HttpUrl, PortNumber, Secret, Settings, quoted
from ..transports.audiosocket.settings import AudioSocketSettings
from ..transports.carriers.settings import CarrierSettings
from ..transports.settings import LineSettings
from ..transports.sip.settings import SipSettings
from ..transports.webrtc.settings import WebRtcSettings

MIN_KEY_LENGTH = 16


def _check_public_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
        raise RingfenceError(f"--public-url must look like https://voice.example.com, not {quoted(url)}.")
    return url


def _check_origin(origin: str) -> str:
    if origin != origin_of(origin):
        raise RingfenceError(f"--allow-origins takes origins such as https://shop.example.com, not {quoted(origin)}.")
    return origin


class HttpSettings(LineSettings):
    """HTTP"""

    port: PortNumber = Field(8000, description="port to listen on, up to 65535; 0 picks a free one")
    public_url: Annotated[str, AfterValidator(_check_public_url)] = Field(
        "", description="the URL at which callers and carriers reach this server"
    )
    api_key: Secret = Field("", description="the credential for WebRTC, text, outbound calls and metrics")
    allow_origins: CommaSeparated[Annotated[str, AfterValidator(_check_origin)]] = Field(
        (), description="other web origins that may start calls, with commas between"
    )

    @model_validator(mode="after")
    def _check_api_key(self) -> Self:
        if 0 < len(self.api_key) < MIN_KEY_LENGTH and not self.is_local:
            raise RingfenceError(f"--api-key needs {MIN_KEY_LENGTH} characters or more. Try: openssl rand -hex 24")
        return self

    def local_url(self, port: int) -> str:
        return http_url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), port)

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach the server."""
        return is_loopback(self.host) and not self.public_url


class OperationSettings(Settings):
    """Load, restarts and watching"""

    workers: int = Field(1, ge=1, le=256, description="server processes, from 1 to 256; one for each core")
    max_calls: int | None = Field(
        None, ge=1, description="calls at once, 1 or more; default: as many as can be served well"
    )
    max_calls_per_address: int | None = Field(
        None, ge=1, description="calls at once from one number or address, 1 or more; default: 10 from a remote browser"
    )
    drain_seconds: float = Field(
        25, ge=0, allow_inf_nan=False, description="how long calls may go on after SIGTERM, 0 or more"
    )
    log_format: Literal["text", "json"] = Field("text", description="text or json")
    otlp_url: HttpUrl = Field("", description="send spans to this OTLP collector, such as http://127.0.0.1:4318")


class PluginSettings(Settings):
    """Transports of your own"""

    transports: CommaSeparated[str] = Field(
        (), description="each as file.py:name of a Transport or a carrier's Dialect, with commas between"
    )


# --help shows these from last to first.
class ServerSettings(
    OperationSettings, PluginSettings, AudioSocketSettings, SipSettings, CarrierSettings, WebRtcSettings, HttpSettings
):
    pass
