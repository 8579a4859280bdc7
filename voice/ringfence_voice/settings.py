"""Every setting, with its default and help. Each is a flag, and a variable named RINGFENCE_<NAME>."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ringfence import RingfenceError

MIN_KEY_LENGTH = 16


def setting(default: Any, help: str, parse: Any = str, variable: str | None = None) -> Any:
    return field(default=default, metadata={"help": help, "parse": parse, "variable": variable})


def listed(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


@dataclass(frozen=True, kw_only=True)
class SpeechSettings:
    stt: str = setting("auto", "recognizer: auto, vosk, moonshine, or file.py:name")
    stt_model: Path | None = setting(None, "folder of the recognizer's model", lambda text: Path(text).expanduser())
    language: str | None = setting(None, "the Vosk model's language, such as de, if its folder's name does not say")
    tts: str = setting("pyttsx3", "synthesizer: pyttsx3, piper, or file.py:name")
    voice: str = setting("", "a pyttsx3 voice or language, or a Piper voice's name or .onnx file")
    record: Path | None = setting(None, "keep each call's audio and turns in this folder", Path)


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    store: str = setting("", "an SQLite file or a postgresql:// URL; by default, in .ringfence beside the agent")


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    host: str = setting("127.0.0.1", "address to listen on, for HTTP and for WebRTC's media")
    port: int = setting(8000, "port to listen on; 0 picks a free one", int)
    public_url: str = setting("", "the URL at which callers and carriers reach this server")
    api_key: str = setting("", "the credential for starting WebRTC calls and minting call tokens")
    allow_origins: tuple[str, ...] = setting((), "other web origins that may start calls, with commas between", listed)
    ice_servers: tuple[str, ...] = setting((), "STUN and TURN URLs, with commas between", listed)
    turn_username: str = setting("", "user name for the TURN server")
    turn_password: str = setting("", "password for the TURN server")
    max_calls: int = setting(50, "calls at once; more are refused as busy", int)
    twilio_auth_token: str = setting("", "turns on POST /twilio/voice", variable="TWILIO_AUTH_TOKEN")

    def __post_init__(self) -> None:
        public = urlsplit(self.public_url)
        if self.public_url and (public.scheme not in ("http", "https") or not public.hostname or public.query):
            raise RingfenceError(f"--public-url must look like https://voice.example.com, not {self.public_url!r}.")
        if not 0 <= self.port <= 65535:
            raise RingfenceError(f"--port must be from 0 to 65535, not {self.port}.")
        if self.max_calls < 1:
            raise RingfenceError("--max-calls must be at least 1.")
        if 0 < len(self.api_key) < MIN_KEY_LENGTH and not self.is_local:
            raise RingfenceError(f"--api-key needs {MIN_KEY_LENGTH} characters or more. Try: openssl rand -hex 24")
        for url in self.ice_servers:
            if not url.startswith(("stun:", "turn:", "turns:")):
                raise RingfenceError(f"--ice-servers takes stun:, turn: and turns: URLs, not {url!r}.")
        for origin in self.allow_origins:
            if origin != origin_of(origin):
                raise RingfenceError(f"--allow-origins takes origins such as https://shop.example.com, not {origin!r}.")

    @property
    def ice_configuration(self) -> list[dict[str, Any]]:
        login = {"username": self.turn_username, "credential": self.turn_password}
        return [{"urls": url} | (login if url.startswith("turn") else {}) for url in self.ice_servers]

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach the server."""
        return is_loopback(self.host) and not self.public_url


GROUPS = (SpeechSettings, StoreSettings, ServerSettings)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
