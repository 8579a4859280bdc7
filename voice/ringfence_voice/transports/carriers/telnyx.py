"""Telnyx's TeXML and media streaming."""

import base64
import time
from xml.etree.ElementTree import Element, SubElement

from .dialect import Dialect, Message, StreamStart, Webhook

MAX_SKEW_S = 300


class Telnyx(Dialect):
    name = "telnyx"
    signature_header = "Telnyx-Signature-Ed25519"
    credential_name = "TELNYX_PUBLIC_KEY"
    keeps_order = False

    def is_signed(self, webhook: Webhook) -> bool:
        from cryptography.exceptions import InvalidSignature  # slow to import, and only Telnyx needs it
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        timestamp = webhook.headers.get("Telnyx-Timestamp", "")
        try:
            signature = base64.b64decode(webhook.headers.get(self.signature_header, ""))
            Ed25519PublicKey.from_public_bytes(self.credential).verify(
                signature, f"{timestamp}|".encode() + webhook.body
            )
            return abs(time.time() - int(timestamp)) <= MAX_SKEW_S
        except (InvalidSignature, ValueError):
            return False

    def connect(self, response: Element, stream_url: str, token: str, after_url: str) -> None:
        both_ways = {"bidirectionalMode": "rtp", "bidirectionalCodec": "PCMU", "codec": "PCMU"}
        once = {"url": f"{stream_url}/{token}", "enableReconnect": "false"}  # closing the stream is how we move on
        SubElement(SubElement(response, "Connect"), "Stream", once | both_ways)
        SubElement(response, "Redirect", method="POST").text = after_url

    def read_start(self, message: Message) -> StreamStart:
        return StreamStart("", str(message["start"].get("media_format", {}).get("encoding", "PCMU")))

    def _message(self, stream_id: str, event: str, **body: object) -> Message:
        return {"event": event, **body}
