"""What differs between carriers. The defaults are Twilio's, which the others follow more or less."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from ..protocol import Unanswered

Message = dict[str, Any]
UNANSWERED: dict[str, Unanswered] = {  # by the status of a call or of a <Dial>, as any of the carriers spells it
    "busy": "busy",
    "no-answer": "no_answer",
    "timeout": "no_answer",
    "cancel": "no_answer",
    "canceled": "no_answer",
    "failed": "failed",
}
OVER = {*UNANSWERED, "completed"}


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


@dataclass(frozen=True)
class Leg:
    """A number for the carrier to ring, for a new call or a transfer, and where it is to post how that goes."""

    number: str
    caller_id: str | None
    ring_for: int
    answered_url: str
    ended_url: str


class Dialect(ABC):
    name: str
    signature_header: str
    credential_name: str
    call_id_field = "CallSid"
    transfer_status_field = "DialCallStatus"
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

    def status_in(self, form: Mapping[str, str]) -> str:
        return form.get("CallStatus", "")

    def transfer(self, response: Element, leg: Leg) -> None:
        callback = {"statusCallback": leg.answered_url, "statusCallbackEvent": "answered"}
        SubElement(add_dial(response, leg), "Number", callback).text = leg.number

    def is_transfer_answered(self, form: Mapping[str, str]) -> bool:
        """Of a post to a transfer's `answered_url`."""
        return self.status_in(form) in ("in-progress", "answered")

    def media(self, stream_id: str, payload: str) -> Message:
        return self._message(stream_id, "media", media={"payload": payload})

    def mark(self, stream_id: str, name: str) -> Message:
        return self._message(stream_id, "mark", mark={"name": name})

    def clear(self, stream_id: str) -> Message:
        return self._message(stream_id, "clear")

    def keys(self, keys: str) -> Message | None:
        """None if the stream has no message for them, and they must be played as tones."""
        return None

    def read_mark(self, message: Message) -> object:
        """The name, if the message says that a mark was reached."""
        return message["mark"]["name"] if message.get("event") == "mark" else None

    def _message(self, stream_id: str, event: str, **body: object) -> Message:
        return {"event": event, "streamSid": stream_id, **body}


def add_dial(response: Element, leg: Leg, **more: str) -> Element:
    shown = {"callerId": leg.caller_id} if leg.caller_id else {}
    return SubElement(response, "Dial", {"action": leg.ended_url, "timeout": str(leg.ring_for)} | shown | more)


def plain_id(call_id: str) -> str:
    """It goes into logs and the names of recordings."""
    return re.sub(r"[^\w-]", "_", call_id, flags=re.ASCII)
