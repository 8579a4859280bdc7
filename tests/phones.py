"""A caller on each kind of line, all with one interface, for the conformance suite and the benchmarks."""

import asyncio
import tempfile
import time
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import UUID

import aiohttp
from aiortc.rtp import is_rtcp

import carrier
from browser_peer import browse
from certificates import Authority
from ringfence_voice.audio.pcm import resample, to_pcm, to_samples
from sip_peer import sip_phone
from support import loudness, pcm_of

RATE, FRAME = 8000, 320
_CERTIFICATES = tempfile.TemporaryDirectory()
AUTHORITY = Authority(Path(_CERTIFICATES.name))
CERTIFICATE = str(AUTHORITY.issue("server"))


class Phone:
    """Sends what is `queued` in real time, and silence otherwise."""

    rate = RATE

    def __init__(self):
        self.queued, self.audio = bytearray(), bytearray()
        self.due = time.monotonic()  # when the audio that has been sent so far ends
        self.sound_at = 0.0  # when the agent was last, or will be last, heard
        self.closed = self.muted = False
        self.worst_gap, self._frame_at = 0.0, None

    def say(self, name):
        self.speak(bytes(RATE // 2) + pcm_of(name, RATE))

    def speak(self, pcm):
        """Returns when it will end."""
        self.queued += pcm
        return self.due + len(self.queued) / 2 / RATE

    @property
    def quiet_for(self):
        return time.monotonic() - self.sound_at

    def hear(self, frame):
        now = time.monotonic()
        self.audio += frame
        self.worst_gap, self._frame_at = max(self.worst_gap, now - (self._frame_at or now)), now
        if (
            frame.strip(b"\0") and loudness(frame) > 5
        ):  # any sound, as for a carrier, or a soft "f" would count as waiting
            self.sound_at = now

    @asynccontextmanager
    async def running(self, *more):
        async def transmit():
            while not (self.closed or self.muted):
                await asyncio.sleep(self.due + 0.02 - time.monotonic())
                self.due += 0.02
                frame, self.queued[:FRAME] = bytes(self.queued[:FRAME]).ljust(FRAME, b"\0"), b""
                await self.send(frame)

        self.due = time.monotonic()
        tasks = [asyncio.create_task(work) for work in (transmit(), *more)]
        try:
            yield self
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


class CarrierPhone(Phone):
    def __init__(self, stream):
        super().__init__()
        self.stream, self.call, self.audio = stream, stream.call, stream.audio
        self.dial, self.target_is_busy = None, False

    def refuse_transfers(self):
        self.target_is_busy = True

    async def press(self, keys):
        await self.stream.press(keys)

    async def send(self, frame):
        with suppress(ConnectionError):  # between streams
            await self.stream.media(frame)

    def lose(self, packets):
        self.stream.chunks += packets

    async def follow(self):
        try:
            await self._follow_stream()
        finally:
            self.closed = True

    async def _follow_stream(self):
        while not self.stream.closed_at:
            self.sound_at = min(self.stream.dry_at or self.sound_at, time.monotonic())
            await asyncio.sleep(0.005)
        if (dial := (await self.call.after()).find("Dial")) is None:
            return
        self.dial = dial
        if not self.target_is_busy:
            await self.call.pick_up(dial)
            return
        async with self.call.connect(await self.call.end_dial(dial, "busy")) as self.stream:
            self.stream.audio = self.audio
            await self._follow_stream()

    async def hang_up(self):
        await self.stream.socket.close()

    def vanish(self):
        self.muted = True
        self.stream.socket._writer.transport.pause_reading()

    async def transferred_to(self):
        return self.dial.findtext("Number")


class AudioSocketPhone(Phone):
    def __init__(self, writer):
        super().__init__()
        self.writer = writer

    def write(self, kind, payload=b""):
        self.writer.write(bytes([kind]) + len(payload).to_bytes(2) + payload)

    async def send(self, frame):
        self.write(0x10, frame)

    async def press(self, keys):
        for key in keys:
            self.write(0x03, key.encode())

    async def follow(self, reader):
        try:
            while (header := await reader.readexactly(3)) != b"\0\0\0":
                assert header == b"\x10\x01\x40"
                self.hear(await reader.readexactly(FRAME))
        finally:
            self.closed = True

    async def hang_up(self):
        self.write(0x00)

    def vanish(self):
        self.muted = True


class SipPhone(Phone):
    def __init__(self, peer):
        super().__init__()
        self.peer, self.press, self.hang_up = peer, peer.press, partial(peer.ask, "BYE")
        peer.on_audio = self.hear

    async def send(self, frame):
        self.peer.send_audio(frame)
        self.closed = bool(self.peer.received("BYE"))

    def vanish(self):
        self.muted = True

    def lose(self, packets):
        self.peer.number += packets
        self.peer.timestamp += packets * FRAME // 2

    def refuse_transfers(self):
        self.peer.answers["REFER"] = 403

    async def transferred_to(self):
        return self.peer.received("REFER")[0]["refer-to"].removeprefix("<sip:").partition("@")[0]


class BrowserPhone(Phone):
    rate = 16000

    def __init__(self, client):
        super().__init__()
        self.client = client

    def speak(self, pcm):
        microphone = self.client.microphone
        microphone.queued += to_pcm(resample(to_samples(pcm), RATE, self.rate))
        return (microphone.began or time.monotonic()) + (microphone.sent + len(microphone.queued) / 2) / self.rate

    async def send(self, frame):
        """The track paces itself."""

    async def follow(self):
        while self.client.peer.connectionState != "closed" and not self.client.of_type("ended"):
            if heard := bytes(self.client.audio):
                self.client.audio.clear()
                self.hear(heard)
            await asyncio.sleep(0.005)
        self.closed = True

    async def press(self, keys):
        for key in keys:
            self.client.send(type="key", key=key)

    async def hang_up(self):
        await self.client.http.delete(self.client.location)

    def lose(self, packets):
        transport = self.client.peer.getSenders()[0].transport
        send, fates = transport._send_rtp, iter(range(packets))

        async def send_some(data):
            if is_rtcp(data) or next(fates, None) is None:
                await send(data)

        transport._send_rtp = send_some

    def vanish(self):
        for protocol in self.client.peer.sctp.transport.transport._connection._protocols:
            protocol.transport.sendto = lambda *_: None


@asynccontextmanager
async def by_carrier(dialect, server):
    async with (
        carrier.phone(server, dialect=dialect) as stream,
        (phone := CarrierPhone(stream)).running(phone.follow()),
    ):
        try:
            yield phone
        finally:
            if transport := phone.stream.socket._writer.transport:
                transport.abort()


@asynccontextmanager
async def by_audiosocket(server, uuid=None):
    async with aiohttp.ClientSession(f"{server.url}/") as http:
        if uuid is None:
            uuid = await (await http.post("audiosocket/calls", data="caller=+15550100&transfer=yes")).text()
        reader, writer = await asyncio.open_connection("127.0.0.1", server.ports["AudioSocket"])
        phone = AudioSocketPhone(writer)

        async def transferred_to():
            return await (await http.get(f"audiosocket/calls/{uuid}/transfer")).text()

        phone.transferred_to = transferred_to
        phone.write(0x01, UUID(uuid).bytes)
        try:
            async with phone.running(phone.follow(reader)):
                yield phone
        finally:
            writer.close()


@asynccontextmanager
async def by_sip(server, **options):
    async with sip_phone(server.ports["SIP"]) as peer:
        assert (await peer.call(**options)).code == 200
        async with SipPhone(peer).running() as phone:
            yield phone


@asynccontextmanager
async def by_encrypted_sip(server):
    async with sip_phone(server.ports["TLS"], over="TLS", tls=AUTHORITY.client()) as peer:
        assert (await peer.call()).code == 200
        async with SipPhone(peer).running() as phone:
            yield phone


@asynccontextmanager
async def by_webrtc(server):
    async with browse(server.url) as client, (phone := BrowserPhone(client)).running(phone.follow()):
        yield phone


LINES = {dialect.name: partial(by_carrier, dialect) for dialect in carrier.DIALECTS}
LINES |= {"audiosocket": by_audiosocket, "sip": by_sip, "encrypted-sip": by_encrypted_sip, "webrtc": by_webrtc}
EVERY_LINE = ("--sip-port", "0", "--audiosocket-port", "0")
EVERY_LINE += ("--sip-tls-port", "0", "--sip-cert", CERTIFICATE)
