"""Plivo's XML and audio streams."""

import base64
import hmac
from collections.abc import Mapping
from urllib.parse import parse_qsl
from xml.etree.ElementTree import Element, SubElement

from ...audio.pcm import PHONE_BAND
from .dialect import Dialect, Leg, Message, StreamStart, Webhook, add_dial

ULAW = "audio/x-mulaw"


class Plivo(Dialect):
    name = "plivo"
    signature_header = "X-Plivo-Signature-V3"
    credential_name = "PLIVO_AUTH_TOKEN"
    call_id_field = "CallUUID"
    transfer_status_field = "DialStatus"

    def is_signed(self, webhook: Webhook) -> bool:
        url, _, query = webhook.url.partition("?")
        pairs = "&".join(map("=".join, sorted(parse_qsl(query, keep_blank_values=True))))
        form = "".join(map("".join, sorted(webhook.fields)))
        text = f"{url}?{pairs}{'.' if pairs else ''}{form}.{webhook.headers.get(f'{self.signature_header}-Nonce', '')}"
        expected = base64.b64encode(hmac.digest(self.credential, text.encode(), "sha256"))
        given = webhook.headers.get(self.signature_header, "").split(",")
        return any(hmac.compare_digest(expected, each.strip().encode()) for each in given)

    def connect(self, response: Element, stream_url: str, token: str, after_url: str) -> None:
        options = {"bidirectional": "true", "keepCallAlive": "true", "contentType": f"{ULAW};rate={PHONE_BAND}"}
        SubElement(response, "Stream", options).text = f"{stream_url}/{token}"
        SubElement(response, "Redirect", method="POST").text = after_url

    def read_start(self, message: Message) -> StreamStart:
        start = message["start"]
        return StreamStart(
            str(start["streamId"]), str(start.get("mediaFormat", {}).get("encoding", ULAW)), str(start["callId"])
        )

    def number(self, text: str) -> str:
        return f"+{text}" if text.isdigit() else text

    def refuse(self, response: Element) -> None:
        SubElement(response, "Hangup", reason="busy")

    def transfer(self, response: Element, leg: Leg) -> None:
        SubElement(add_dial(response, leg, callbackUrl=leg.answered_url), "Number").text = leg.number

    def is_transfer_answered(self, form: Mapping[str, str]) -> bool:
        return form.get("DialAction") in ("answer", "connected")

    def media(self, stream_id: str, payload: str) -> Message:
        return {"event": "playAudio", "media": {"contentType": ULAW, "sampleRate": PHONE_BAND, "payload": payload}}

    def mark(self, stream_id: str, name: str) -> Message:
        return {"event": "checkpoint", "streamId": stream_id, "name": name}

    def clear(self, stream_id: str) -> Message:
        return {"event": "clearAudio", "streamId": stream_id}

    def keys(self, keys: str) -> Message:
        return {"event": "sendDTMF", "dtmf": keys}

    def read_mark(self, message: Message) -> object:
        return message["name"] if message.get("event") == "playedStream" else None
