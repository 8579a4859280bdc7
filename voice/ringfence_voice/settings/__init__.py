"""Every setting, with its default and help. Each is a flag, and a variable named RINGFENCE_<NAME>."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ringfence import RingfenceError

from .fields import is_loopback, listed, port_number, setting
from .operation import OperationSettings
from .phones import PhoneSettings

MIN_KEY_LENGTH = 16


@dataclass(frozen=True, kw_only=True)
class SpeechSettings:
    """Speech"""

    stt: str = setting("auto", "recognizer: auto, vosk, moonshine, or file.py:name")
    stt_model: Path | None = setting(None, "folder of the recognizer's model", lambda text: Path(text).expanduser())
    language: str | None = setting(None, "the Vosk model's language, such as de, if its folder's name does not say")
    tts: str = setting("pyttsx3", "synthesizer: pyttsx3, piper, or file.py:name")
    voice: str = setting("", "a pyttsx3 voice or language, or a Piper voice's name or .onnx file")
    record: Path | None = setting(None, "keep each call's audio and turns in this folder", Path)


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    """The store"""

    store: str = setting("", "an SQLite file or a postgresql:// URL; default: in .ringfence, beside the agent")


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    """HTTP and WebRTC"""

    host: str = setting("127.0.0.1", "address to listen on, for HTTP and for WebRTC's media")
    port: int = setting(8000, "port to listen on, up to 65535; 0 picks a free one", port_number)
    public_url: str = setting("", "the URL at which callers and carriers reach this server")
    api_key: str = setting("", "the credential for WebRTC, text, outbound calls and metrics")
    allow_origins: tuple[str, ...] = setting((), "other web origins that may start calls, with commas between", listed)
    ice_servers: tuple[str, ...] = setting((), "STUN and TURN URLs, with commas between", listed)
    turn_username: str = setting("", "user name for the TURN server")
    turn_password: str = setting("", "password for the TURN server")
    turn_secret: str = setting("", "in place of those, coturn's static-auth-secret")


@dataclass(frozen=True, kw_only=True)
class ServerSettings(OperationSettings, PhoneSettings, WebSettings):
    def __post_init__(self) -> None:
        self.check_phones()
        public = urlsplit(self.public_url)
        if self.public_url and (public.scheme not in ("http", "https") or not public.hostname or public.query):
            raise RingfenceError(f"--public-url must look like https://voice.example.com, not {self.public_url!r}.")
        if 0 < len(self.api_key) < MIN_KEY_LENGTH and not self.is_local:
            raise RingfenceError(f"--api-key needs {MIN_KEY_LENGTH} characters or more. Try: openssl rand -hex 24")
        for url in self.ice_servers:
            if not url.startswith(("stun:", "turn:", "turns:")):
                raise RingfenceError(f"--ice-servers takes stun:, turn: and turns: URLs, not {url!r}.")
        for origin in self.allow_origins:
            if origin != origin_of(origin):
                raise RingfenceError(f"--allow-origins takes origins such as https://shop.example.com, not {origin!r}.")

    def local_url(self, port: int) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{port}"

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach the server."""
        return is_loopback(self.host) and not self.public_url


GROUPS: tuple[Any, ...] = (SpeechSettings, StoreSettings, ServerSettings)


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
