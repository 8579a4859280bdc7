"""Twilio's TwiML and Media Streams."""

import base64
import hmac
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, SubElement

from .dialect import Dialect, Message, StreamStart, Webhook


class Twilio(Dialect):
    name = "twilio"
    signature_header = "X-Twilio-Signature"
    credential_name = "TWILIO_AUTH_TOKEN"
    token_in_path = False

    def is_signed(self, webhook: Webhook) -> bool:
        """Twilio signs the URL with its port or without, depending on the kind of request."""
        parts, signature = urlsplit(webhook.url), webhook.headers.get(self.signature_header, "")
        host = parts.netloc.removesuffix(f":{parts.port}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        form = "".join(name + value for name, value in sorted(set(webhook.fields)))
        for netloc in (host, f"{host}:{port}"):
            digest = hmac.digest(self.credential, (parts._replace(netloc=netloc).geturl() + form).encode(), "sha1")
            if hmac.compare_digest(base64.b64encode(digest), signature.encode()):
                return True
        return False

    def connect(self, response: Element, stream_url: str, token: str, after_url: str) -> None:
        stream = SubElement(SubElement(response, "Connect", action=after_url), "Stream", url=stream_url)
        SubElement(stream, "Parameter", name="token", value=token)

    def read_start(self, message: Message) -> StreamStart:
        start = message["start"]
        token = start.get("customParameters", {}).get("token")
        return StreamStart(str(start["streamSid"]), "audio/x-mulaw", str(start["callSid"]), str(token))
