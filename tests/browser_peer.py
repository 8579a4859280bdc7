"""A WebRTC client on loopback, made with aiortc."""

import asyncio
import contextlib
import json
import time
from fractions import Fraction

import aiohttp
import av
from aioice import TransportPolicy
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError

from ringfence_voice.audio.files import frame_of, pcm_of
from ringfence_voice.transports.webrtc.reordering import JitterBuffer

RATE = 16000
FRAME = 640
SDP = {"Content-Type": "application/sdp"}


class Microphone(MediaStreamTrack):
    kind = "audio"

    def __init__(self):
        super().__init__()
        self.queued, self.sent, self.began = bytearray(), 0, None

    async def recv(self):
        self.began = self.began or time.monotonic()
        await asyncio.sleep(self.began + (self.sent + FRAME // 2) / RATE - time.monotonic())
        frame = frame_of(bytes(self.queued[:FRAME]).ljust(FRAME, b"\0"), RATE)
        del self.queued[:FRAME]
        frame.pts, frame.time_base = self.sent, Fraction(1, RATE)
        self.sent += FRAME // 2
        return frame


def keep_to_loopback(peer):
    """aiortc would take every other interface."""
    for connection in {each.transport.transport._connection for each in (peer.sctp, *peer.getReceivers())}:
        gather = connection.get_component_candidates
        connection.get_component_candidates = lambda component, addresses, gather=gather: gather(
            component, ["127.0.0.1"]
        )


class Client:
    def __init__(self, relay=None):
        self.peer = RTCPeerConnection(RTCConfiguration([relay] if relay else []))
        self.microphone, self.events, self.audio, self.tasks = Microphone(), [], bytearray(), []
        self.peer.addTrack(self.microphone)
        self.channel = self.peer.createDataChannel("any name")
        self.channel.on("message", lambda data: self.events.append(json.loads(data)))
        self.peer.on("track", lambda track: self.tasks.append(asyncio.create_task(self._listen(track))))
        keep_to_loopback(self.peer)
        for each in (self.peer.sctp, self.peer.getReceivers()[0]) if relay else ():
            each.transport.transport._connection._transport_policy = TransportPolicy.RELAY
        JitterBuffer().install(self.peer.getReceivers()[0])

    async def _listen(self, track):
        resampler = av.AudioResampler("s16", "mono", RATE)
        with contextlib.suppress(MediaStreamError):
            while True:
                self.audio += b"".join(map(pcm_of, resampler.resample(await track.recv())))

    async def offer(self):
        await self.peer.setLocalDescription(await self.peer.createOffer())
        connection = self.peer.getReceivers()[0].transport.transport._connection
        if connection._transport_policy == TransportPolicy.RELAY:  # aioice would still try the direct way
            for protocol in [each for each in connection._protocols if each.local_candidate.type == "host"]:
                connection._protocols.remove(protocol)
                await protocol.close()
        return self.peer.localDescription.sdp

    def send(self, **message):
        self.channel.send(json.dumps(message))

    def of_type(self, kind):
        return [event for event in self.events if event["type"] == kind]

    async def close(self):
        await self.peer.close()
        await asyncio.gather(*self.tasks)


@contextlib.asynccontextmanager
async def browse(url, credential=None, relay=None):
    headers = {"Authorization": f"Bearer {credential}"} if credential else {}
    client = Client(relay)
    try:
        async with aiohttp.ClientSession(f"{url}/") as client.http:
            async with client.http.post("webrtc", data=await client.offer(), headers=SDP | headers) as response:
                assert (response.status, response.content_type) == (201, "application/sdp"), await response.text()
                client.location, client.answer = response.headers["Location"], await response.text()
            await client.peer.setRemoteDescription(RTCSessionDescription(client.answer, "answer"))
            async with asyncio.timeout(20):
                while client.channel.readyState != "open":
                    await asyncio.sleep(0.01)
            yield client
    finally:
        await client.close()
