"""Twilio's voice webhook and Media Streams."""

import asyncio
import base64
import contextlib
import hmac
import json
import logging
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import APIRouter, HTTPException, Request, Response, WebSocket, WebSocketDisconnect

from ringfence.context import PHONE_NUMBER
from ringfence.party import Party

from ..audio.pcm import PHONE_BAND, from_ulaw, size_of, to_ulaw
from ..call import Call
from ..line import Notice
from ..server.bodies import read_body
from ..server.site import Site
from ..server.tickets import Tickets

log = logging.getLogger("ringfence")
TOKEN_LIFE_S = 30.0
START_WITHIN_S = 5.0
MAX_UNSENT_MESSAGES = 2000
MESSAGE_BYTES = size_of(1.0, PHONE_BAND)
# What carriers send for a withheld number: ANONYMOUS, RESTRICTED, BLOCKED, UNKNOWN and UNAVAILABLE on a keypad.
WITHHELD = ("+266696687", "+7378742833", "+2562533", "+8656696", "+86282452253")


def twilio_routes(site: Site) -> APIRouter:
    routes = APIRouter(prefix="/twilio")
    streams: Tickets[Party] = Tickets()
    transfers: Tickets[str] = Tickets()

    async def signed_form(request: Request) -> dict[str, str]:
        fields = parse_qsl((await read_body(request)).decode(errors="replace"), keep_blank_values=True)
        url = site.url + request.url.path + (f"?{request.url.query}" if request.url.query else "")
        if not is_signed(site.settings.twilio_auth_token, url, fields, request.headers.get("x-twilio-signature", "")):
            log.warning("refused a Twilio webhook: it is not signed for %s with TWILIO_AUTH_TOKEN", site.url)
            raise HTTPException(403, "X-Twilio-Signature is wrong. Check TWILIO_AUTH_TOKEN and --public-url.")
        form = dict(fields)
        if not re.fullmatch(r"[\w-]{1,64}", form.get("CallSid", "")):
            raise HTTPException(400, "CallSid is missing or malformed.")
        return form

    @routes.post("/voice")
    async def answer(request: Request) -> Response:
        form, twiml = await signed_form(request), Element("Response")
        if site.is_full:
            SubElement(twiml, "Reject", reason="busy")
        else:
            party = Party(form["CallSid"], _number(form.get("From", "")), _number(form.get("To", "")))
            connect = SubElement(twiml, "Connect", action=f"{site.url}/twilio/after")
            stream = SubElement(connect, "Stream", url=f"ws{site.url.removeprefix('http')}/twilio/stream")
            SubElement(stream, "Parameter", name="token", value=streams.issue(party, TOKEN_LIFE_S))
        return _xml(twiml)

    @routes.post("/after")
    async def after_stream(request: Request) -> Response:
        form, twiml = await signed_form(request), Element("Response")
        if number := transfers.redeem(form["CallSid"]):
            SubElement(twiml, "Dial").text = number
        else:
            SubElement(twiml, "Hangup")
        return _xml(twiml)

    @routes.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await socket.accept()
        try:
            async with asyncio.timeout(START_WITHIN_S):
                while (message := await _receive(socket)).get("event") != "start":
                    pass
            start = message["start"]
            party = streams.redeem(str(start.get("customParameters", {}).get("token")))
            if party is None or party.call_id != start["callSid"]:
                raise PermissionError("the stream's token is missing, used, expired or another call's")
            if site.is_full:
                raise PermissionError("the server is full")
            line = TwilioLine(socket, str(start["streamSid"]), lambda to: transfers.issue(to, 60, party.call_id))
            await line.carry(site.engine.answer(line, party))
            await _close(socket, 1000, "")
        except WebSocketDisconnect:
            pass
        except (TimeoutError, PermissionError, ValueError, KeyError, TypeError, AttributeError) as error:
            reason = {TimeoutError: "no start message came", KeyError: f"a message lacks {error}"}.get(type(error))
            log.warning("closed a Twilio stream: %s", reason or error)
            await _close(socket, 1008, reason or str(error))

    return routes


class TwilioLine:
    rate = PHONE_BAND
    can_transfer = True

    def __init__(self, socket: WebSocket, stream_id: str, on_transfer: Callable[[str], object]) -> None:
        self._socket = socket
        self._stream_id = stream_id
        self._on_transfer = on_transfer
        self._outgoing: asyncio.Queue[str] = asyncio.Queue()
        self._marks = 0
        self._played: Callable[[], None] | None = None
        self._over = asyncio.Event()

    def play(self, pcm: bytes) -> None:
        for offset in range(0, len(pcm), MESSAGE_BYTES):
            payload = base64.b64encode(to_ulaw(pcm[offset : offset + MESSAGE_BYTES])).decode()
            self._send("media", media={"payload": payload})

    def clear(self) -> None:
        self._played = None  # Twilio returns pending marks on a clear, as if they had played
        self._send("clear")

    def mark(self, played: Callable[[], None]) -> None:
        self._marks += 1
        self._played = played
        self._send("mark", mark={"name": str(self._marks)})

    def notify(self, notice: Notice) -> None:
        """A phone line has nowhere to show text."""

    def end(self, transfer_to: str | None) -> None:
        if transfer_to:
            self._on_transfer(transfer_to)  # Twilio asks what to do next once the stream closes
        self._over.set()

    def _send(self, event: str, **body: object) -> None:
        if self._outgoing.qsize() > MAX_UNSENT_MESSAGES:
            self._over.set()  # the far end has stopped reading
        else:
            self._outgoing.put_nowait(json.dumps({"event": event, "streamSid": self._stream_id, **body}))

    async def carry(self, call: Call) -> None:
        tasks = [asyncio.create_task(work) for work in (self._read(call), self._write(), self._over.wait())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            call.hang_up()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _write(self) -> None:
        try:
            while True:
                await self._socket.send_text(await self._outgoing.get())
        except RuntimeError:  # closed from the far end
            return

    async def _read(self, call: Call) -> None:
        while True:
            match await _receive(self._socket):
                case {"event": "media", "media": media} if media.get("track", "inbound") == "inbound":
                    call.hear(from_ulaw(_decode(media["payload"])))
                case {"event": "dtmf", "dtmf": dtmf}:
                    call.press(dtmf["digit"])
                case {"event": "mark", "mark": mark} if self._played and mark["name"] == str(self._marks):
                    played, self._played = self._played, None
                    played()
                case {"event": "stop"}:
                    return


def is_signed(token: str, url: str, fields: list[tuple[str, str]], signature: str) -> bool:
    """Twilio signs the URL with its port or without, depending on the kind of request."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    form = "".join(name + value for name, value in sorted(set(fields)))
    for netloc in (host, f"{host}:{port}"):
        digest = hmac.digest(token.encode(), (parts._replace(netloc=netloc).geturl() + form).encode(), "sha1")
        if hmac.compare_digest(base64.b64encode(digest), signature.encode()):
            return True
    return False


def _number(text: str) -> str | None:
    known = PHONE_NUMBER.fullmatch(text) and text not in WITHHELD
    return text if known or (text.startswith(("client:", "sip:")) and "anonymous" not in text.lower()) else None


def _xml(twiml: Element) -> Response:
    return Response(tostring(twiml, "unicode"), media_type="text/xml")


def _decode(payload: str) -> bytes:
    try:
        return base64.b64decode(payload, validate=True)
    except ValueError:
        raise ValueError("a media payload is not base64") from None


async def _receive(socket: WebSocket) -> dict[str, Any]:
    received = await socket.receive()
    if received["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    try:
        message = json.loads(received.get("text") or "")
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise ValueError("a message is not a JSON object")
    return message


async def _close(socket: WebSocket, code: int, reason: str) -> None:
    with contextlib.suppress(RuntimeError, WebSocketDisconnect):
        await socket.close(code, reason[:100])
