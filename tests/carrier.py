"""A carrier's side of a call. Each vendor's own SDK makes, or checks, the signatures."""

import asyncio
import base64
import time
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlencode
from uuid import uuid4
from xml.etree import ElementTree

import aiohttp
from nacl.signing import SigningKey
from twilio.request_validator import RequestValidator

from ringfence_voice.audio.pcm import from_ulaw, to_ulaw
from support import pcm_of

TOKEN = "test-token"
TELNYX_KEY = SigningKey(bytes(range(32)))
CREDENTIALS = {
    "TWILIO_AUTH_TOKEN": TOKEN,
    "PLIVO_AUTH_TOKEN": TOKEN,
    "TELNYX_PUBLIC_KEY": base64.b64encode(bytes(TELNYX_KEY.verify_key)).decode(),
}
RATE = 8000


class Twilio:
    name, id_field = "twilio", "CallSid"
    media, mark, clear = "media", "mark", "clear"

    def sign(self, url, form):
        return {"X-Twilio-Signature": RequestValidator(TOKEN).compute_signature(url, form)}

    def new_form(self):
        return {"CallSid": "CA" + uuid4().hex, "From": "+15550100", "To": "+15550199"}

    def target(self, xml):
        return xml.find("Connect/Stream").get("url"), xml.find("Connect/Stream/Parameter").get("value")

    def start(self, call_id, token):
        return {"callSid": call_id, "streamSid": "MZ1", "customParameters": {"token": token}}

    def check(self, message):
        assert message["streamSid"] == "MZ1"

    def reached(self, message):
        return message


class Telnyx(Twilio):
    name = "telnyx"

    def sign(self, url, form, age=0):
        timestamp = str(int(time.time()) - age)
        signature = TELNYX_KEY.sign(f"{timestamp}|{urlencode(form)}".encode()).signature
        return {"telnyx-timestamp": timestamp, "telnyx-signature-ed25519": base64.b64encode(signature).decode()}

    def new_form(self):
        return super().new_form() | {"CallSid": "v3:" + uuid4().hex}

    def target(self, xml):
        return xml.find("Connect/Stream").get("url"), None

    def start(self, call_id, token):
        return {"call_control_id": call_id, "media_format": {"encoding": "PCMU", "sample_rate": RATE, "channels": 1}}

    def check(self, message):
        assert message.keys() <= {"event", "media", "mark"}
        assert message["event"] != "media" or len(base64.b64decode(message["media"]["payload"])) >= 160


class Plivo:
    name, id_field = "plivo", "CallUUID"
    media, mark, clear = "playAudio", "checkpoint", "clearAudio"

    def sign(self, url, form):
        from plivo.utils.signature_v3 import construct_post_url, get_signature_v3

        signature = get_signature_v3(TOKEN.encode(), construct_post_url(url, dict(form)).decode(), "123").decode()
        return {"X-Plivo-Signature-V3": f"an-old-tokens,{signature}", "X-Plivo-Signature-V3-Nonce": "123"}

    def new_form(self):
        return {"CallUUID": str(uuid4()), "From": "15550100", "To": "15550199"}

    def target(self, xml):
        return xml.find("Stream").text, None

    def start(self, call_id, token):
        return {"callId": call_id, "streamId": "S1", "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": RATE}}

    def check(self, message):
        audio = message.get("media", {})
        assert message.get("streamId") == "S1" or (audio["contentType"], audio["sampleRate"]) == ("audio/x-mulaw", RATE)

    def reached(self, message):
        return {"event": "playedStream", "name": message["name"]}


TWILIO, TELNYX, PLIVO = DIALECTS = Twilio(), Telnyx(), Plivo()


async def post(http, url, form, signed_url=None, dialect=TWILIO, headers=None):
    async with http.post(url, data=form, headers=headers or dialect.sign(signed_url or url, form)) as response:
        text = await response.text()
        return ElementTree.fromstring(text) if response.ok else (response.status, text)


class Stream:
    """Plays what it is sent from a buffer, `delay` seconds late, and returns marks when it has."""

    def __init__(self, socket, delay, dialect):
        self.socket, self.delay, self.dialect = socket, delay, dialect
        self.audio, self.clears, self.gaps, self.marks, self.chunks = bytearray(), 0, [], 0, 0
        self.dry_at = self.closed_at = None
        self.tasks = [asyncio.create_task(self._receive())]

    async def send(self, event, **body):
        await self.socket.send_json({"event": event, event: body})

    async def media(self, pcm):
        self.chunks += 1
        await self.send(
            "media", track="inbound", chunk=str(self.chunks), payload=base64.b64encode(to_ulaw(pcm)).decode()
        )

    async def say(self, name, silence=1.5):
        pcm = bytes(RATE) + pcm_of(name, RATE) + bytes(int(silence * RATE) * 2)
        for offset in range(0, len(pcm), 320):
            await self.media(pcm[offset : offset + 320])

    async def press(self, keys):
        for key in keys:
            await self.send("dtmf", digit=key)

    async def _receive(self):
        async for text in self.socket:
            if text.type != aiohttp.WSMsgType.TEXT:
                break
            message, now, dialect = text.json(), time.monotonic() + self.delay, self.dialect
            dialect.check(message)
            if message["event"] == dialect.media:
                pcm = from_ulaw(base64.b64decode(message["media"]["payload"]))
                if self.dry_at and self.dry_at < now:
                    self.gaps.append(now - self.dry_at)
                self.audio += pcm
                self.dry_at = max(self.dry_at or 0, now) + len(pcm) / 2 / RATE
            elif message["event"] == dialect.mark:
                self.tasks.append(asyncio.create_task(self._return_mark(message)))
            else:
                assert message["event"] == dialect.clear
                self.clears, self.dry_at = self.clears + 1, None
        self.closed_at = time.monotonic()

    async def _return_mark(self, message):
        await asyncio.sleep((self.dry_at or 0) - time.monotonic())
        self.marks += 1
        with suppress(ConnectionError):
            await self.socket.send_json(self.dialect.reached(message))


@asynccontextmanager
async def connect(http, url, call_id, token, delay=0.0, dialect=TWILIO):
    async with http.ws_connect(url) as socket:
        stream = Stream(socket, delay, dialect)
        await socket.send_json({"event": "connected"})
        await stream.send("start", **dialect.start(call_id, token))
        try:
            yield stream
        finally:
            for task in stream.tasks:
                task.cancel()
            await asyncio.gather(*stream.tasks, return_exceptions=True)


async def ring(http, server, dialect=TWILIO, **form):
    form = dialect.new_form() | form
    url, token = dialect.target(await post(http, f"{server.url}/{dialect.name}/voice", form, dialect=dialect))
    return url, form[dialect.id_field], token


@asynccontextmanager
async def phone(server, delay=0.0, dialect=TWILIO, **form):
    async with aiohttp.ClientSession() as http:
        url, call_id, token = await ring(http, server, dialect, **form)
        async with connect(http, url, call_id, token, delay, dialect) as stream:
            after = f"{server.url}/{dialect.name}/after"
            stream.call_id, stream.http = call_id, http
            stream.after = lambda: post(http, after, {dialect.id_field: call_id}, dialect=dialect)
            yield stream
