"""A carrier's side of a call. Each vendor's own SDK makes, or checks, the signatures."""

import asyncio
import base64
import time
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlencode, urlsplit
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
    dial_status, picked_up = "DialCallStatus", {"CallSid": "CA-the-other-leg", "CallStatus": "in-progress"}

    def sign(self, url, form):
        return {"X-Twilio-Signature": RequestValidator(TOKEN).compute_signature(url, form)}

    def new_form(self):
        return {"CallSid": "CA" + uuid4().hex, "From": "+15550100", "To": "+15550199"}

    def target(self, xml):
        return xml.find("Connect/Stream").get("url"), xml.find("Connect/Stream/Parameter").get("value")

    def after_url(self, xml):
        return xml.find("Connect").get("action")

    def pick_up_url(self, dial):
        assert dial.find("Number").get("statusCallbackEvent") == "answered"
        return dial.find("Number").get("statusCallback")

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
        assert xml.find("Connect/Stream").get("enableReconnect") == "false"  # or it would not move on when we close
        return xml.find("Connect/Stream").get("url"), None

    def after_url(self, xml):
        return xml.find("Redirect").text

    def start(self, call_id, token):
        return {"call_control_id": call_id, "media_format": {"encoding": "PCMU", "sample_rate": RATE, "channels": 1}}

    def check(self, message):
        assert message.keys() <= {"event", "media", "mark"}
        assert message["event"] != "media" or len(base64.b64decode(message["media"]["payload"])) >= 160


class Plivo:
    name, id_field = "plivo", "CallUUID"
    media, mark, clear = "playAudio", "checkpoint", "clearAudio"
    dial_status, picked_up = "DialStatus", {"DialAction": "answer", "DialBLegStatus": "answer"}
    after_url = Telnyx.after_url

    def sign(self, url, form):
        from plivo.utils.signature_v3 import construct_post_url, get_signature_v3

        signature = get_signature_v3(TOKEN.encode(), construct_post_url(url, dict(form)).decode(), "123").decode()
        return {"X-Plivo-Signature-V3": f"an-old-tokens,{signature}", "X-Plivo-Signature-V3-Nonce": "123"}

    def new_form(self):
        return {"CallUUID": str(uuid4()), "From": "15550100", "To": "15550199"}

    def target(self, xml):
        return xml.find("Stream").text, None

    def pick_up_url(self, dial):
        return dial.get("callbackUrl")

    def start(self, call_id, token):
        return {"callId": call_id, "streamId": "S1", "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": RATE}}

    def check(self, message):
        if message["event"] == "sendDTMF":
            return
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
        self.keys = ""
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
            elif message["event"] == "sendDTMF":
                self.keys += message["dtmf"]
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


class Call:
    """Follows the URLs that it is given, as a carrier does. With a `node`, a request goes there, as by a proxy."""

    def __init__(self, http, dialect, **form):
        self.http, self.dialect, self.form = http, dialect, dialect.new_form() | form
        self.id = self.form[dialect.id_field]

    @staticmethod
    def _at(node, url):
        return urlsplit(url)._replace(netloc=urlsplit(node.url).netloc).geturl() if node else url

    async def post(self, url, node=None, **more):
        return await post(self.http, self._at(node, url), self.form | more, url, self.dialect)

    def connect(self, xml, node=None, delay=0.0):
        (url, token), self._xml = self.dialect.target(xml), xml
        return connect(self.http, self._at(node, url), self.id, token, delay, self.dialect)

    async def after(self, node=None, **more):
        return await self.post(self.dialect.after_url(self._xml), node, **more)

    async def pick_up(self, dial, node=None):
        url = self.dialect.pick_up_url(dial)
        return await post(self.http, self._at(node, url), self.dialect.picked_up, url, self.dialect)

    async def end_dial(self, dial, status, node=None, **more):
        return await self.post(dial.get("action"), node, **{self.dialect.dial_status: status} | more)


@asynccontextmanager
async def phone(server, delay=0.0, dialect=TWILIO, **form):
    async with aiohttp.ClientSession() as http:
        call = Call(http, dialect, **form)
        async with call.connect(await call.post(f"{server.url}/{dialect.name}/voice"), delay=delay) as stream:
            stream.call, stream.call_id, stream.http = call, call.id, http
            yield stream
