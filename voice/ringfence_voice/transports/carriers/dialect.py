"""What differs between carriers. The defaults are Twilio's, which the others follow more or less."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement

Message = dict[str, Any]


@dataclass(frozen=True)
class Webhook:
    url: str  # as the carrier was given it
    body: bytes
    fields: list[tuple[str, str]]
    headers: Mapping[str, str]


@dataclass(frozen=True)
class StreamStart:
    stream_id: str
    encoding: str
    call_id: str | None = None  # if it is known to be the webhook's
    token: str | None = None  # if it is not in the stream's path


class Dialect(ABC):
    name: str
    signature_header: str
    credential_name: str
    call_id_field = "CallSid"
    token_in_path = True
    keeps_order = True

    def __init__(self, credential: str | bytes) -> None:
        self.credential = credential.encode() if isinstance(credential, str) else credential

    @abstractmethod
    def is_signed(self, webhook: Webhook) -> bool: ...

    @abstractmethod
    def connect(self, response: Element, stream_url: str, token: str, after_url: str) -> None:
        """Have the carrier open the stream, and post to `after_url` when we close it."""

    @abstractmethod
    def read_start(self, message: Message) -> StreamStart: ...

    def number(self, text: str) -> str:
        return text

    def refuse(self, response: Element) -> None:
        SubElement(response, "Reject", reason="busy")

    def transfer(self, response: Element, number: str) -> None:
        SubElement(response, "Dial").text = number

    def media(self, stream_id: str, payload: str) -> Message:
        return self._message(stream_id, "media", media={"payload": payload})

    def mark(self, stream_id: str, name: str) -> Message:
        return self._message(stream_id, "mark", mark={"name": name})

    def clear(self, stream_id: str) -> Message:
        return self._message(stream_id, "clear")

    def read_mark(self, message: Message) -> object:
        """The name, if the message says that a mark was reached."""
        return message["mark"]["name"] if message.get("event") == "mark" else None

    def _message(self, stream_id: str, event: str, **body: object) -> Message:
        return {"event": event, "streamSid": stream_id, **body}
