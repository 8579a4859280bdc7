"""Twilio's side of a call. Signatures come from Twilio's own SDK."""

import asyncio
import base64
import time
from contextlib import asynccontextmanager
from uuid import uuid4
from xml.etree import ElementTree

import aiohttp
from twilio.request_validator import RequestValidator

from ringfence_voice.audio.pcm import from_ulaw, to_ulaw
from support import pcm_of

TOKEN = "test-token"
RATE = 8000


async def post(http, url, form, signed_url=None):
    signature = RequestValidator(TOKEN).compute_signature(signed_url or url, form)
    async with http.post(url, data=form, headers={"X-Twilio-Signature": signature}) as response:
        text = await response.text()
        return ElementTree.fromstring(text) if response.ok else (response.status, text)


class Stream:
    """Plays what it is sent from a buffer, `delay` seconds late, and returns marks when it has."""

    def __init__(self, socket, delay):
        self.socket, self.delay = socket, delay
        self.audio, self.clears, self.gaps, self.marks = bytearray(), 0, [], 0
        self.dry_at = self.closed_at = None
        self.tasks = [asyncio.create_task(self._receive())]

    async def send(self, event, **body):
        await self.socket.send_json({"event": event, "streamSid": "MZ1", event: body})

    async def say(self, name, silence=1.5):
        pcm = bytes(RATE) + pcm_of(name, RATE) + bytes(int(silence * RATE) * 2)
        for offset in range(0, len(pcm), 320):
            await self.send(
                "media", track="inbound", payload=base64.b64encode(to_ulaw(pcm[offset : offset + 320])).decode()
            )

    async def press(self, keys):
        for key in keys:
            await self.send("dtmf", digit=key)

    async def _receive(self):
        async for text in self.socket:
            message, now = text.json(), time.monotonic() + self.delay
            assert message["streamSid"] == "MZ1"
            if message["event"] == "media":
                pcm = from_ulaw(base64.b64decode(message["media"]["payload"]))
                if self.dry_at and self.dry_at < now:
                    self.gaps.append(now - self.dry_at)
                self.audio += pcm
                self.dry_at = max(self.dry_at or 0, now) + len(pcm) / 2 / RATE
            elif message["event"] == "mark":
                self.tasks.append(asyncio.create_task(self._return_mark(message["mark"]["name"])))
            else:
                assert message["event"] == "clear"
                self.clears, self.dry_at = self.clears + 1, None
        self.closed_at = time.monotonic()

    async def _return_mark(self, name):
        await asyncio.sleep((self.dry_at or 0) - time.monotonic())
        self.marks += 1
        await self.send("mark", name=name)


@asynccontextmanager
async def connect(http, url, call_id, token, delay=0.0):
    async with http.ws_connect(url) as socket:
        stream = Stream(socket, delay)
        await socket.send_json({"event": "connected"})
        await stream.send("start", callSid=call_id, streamSid="MZ1", customParameters={"token": token})
        try:
            yield stream
        finally:
            for task in stream.tasks:
                task.cancel()
            await asyncio.gather(*stream.tasks, return_exceptions=True)


async def ring(http, server, **form):
    form = {"CallSid": "CA" + uuid4().hex, "From": "+15550100", "To": "+15550199"} | form
    target = (await post(http, server.url + "/twilio/voice", form)).find("Connect/Stream")
    return target.get("url"), form["CallSid"], target.find("Parameter").get("value")


@asynccontextmanager
async def phone(server, delay=0.0):
    async with aiohttp.ClientSession() as http:
        url, call_id, token = await ring(http, server)
        async with connect(http, url, call_id, token, delay) as stream:
            stream.call_id, stream.http = call_id, http
            yield stream
