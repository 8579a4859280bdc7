"""One WebRTC connection as a line: audio both ways, and a data channel for text."""

import asyncio
import contextlib
import json
import logging
from collections import deque
from collections.abc import Callable

import av
from aiortc import MediaStreamTrack, RTCConfiguration, RTCDataChannel, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError
from aiortc.sdp import SessionDescription

from ringfence.common.tasks import Tasks

from ...audio.files import pcm_of
from ...audio.pcm import WIDEBAND
from ...audio.playout import Playout
from ...call.active_call import ActiveCall
from ...call.line import DEAD_LINE, Notice
from . import ice
from .ports import MediaPort
from .reach import reach_of
from .reordering import JitterBuffer
from .settings import WebRtcSettings
from .tracks import VoiceTrack

log = logging.getLogger("ringfence")
CONNECT_WITHIN_S = 15.0
LAST_WORDS_S = 0.4  # for the client's jitter buffer to play out
MAX_UNSENT_BYTES = 1 << 20


class BadOffer(ValueError):
    pass


class WebRtcLine(Playout):
    rate = WIDEBAND
    can_transfer = False

    def __init__(self, settings: WebRtcSettings, is_demo: bool) -> None:
        super().__init__()
        self._is_demo = is_demo
        self.call: ActiveCall | None = None
        self._settings = settings
        self._peer = RTCPeerConnection(RTCConfiguration(ice.server_side_ice(settings)))
        self._channel: RTCDataChannel | None = None
        self._early_notices: deque[Notice] = deque(maxlen=50)
        self._connected = asyncio.Event()
        self._over = asyncio.Event()
        self._tasks = Tasks()
        self._jitter_buffer = JitterBuffer()
        self._peer.on("datachannel", self._attach)
        self._peer.on("connectionstatechange", self._state_changed)

    async def negotiate(self, offer: str, port: MediaPort) -> str:
        """The answer, with all of our candidates in it."""
        try:
            offer = ice.with_reachable_candidates(offer, port)
            _check(SessionDescription.parse(offer))
            await self._peer.setRemoteDescription(RTCSessionDescription(offer, "offer"))
            (audio,) = self._peer.getTransceivers()
            self._jitter_buffer.install(audio.receiver)
            self._peer.addTrack(VoiceTrack(self))
            audio._codecs = [codec for codec in audio._codecs if codec.mimeType.lower() == "audio/opus"]
            ice.take_over(self._peer, port, self._settings, self._hold, self._went_dead)
            await self._peer.setLocalDescription(await self._peer.createAnswer())
        except Exception as error:  # aiortc meets bad SDP with whatever error the line happens to cause
            await self._peer.close()
            raise BadOffer(str(error) if isinstance(error, ValueError) else "it is malformed") from None
        return self._peer.localDescription.sdp

    async def carry(self, answer: Callable[[], ActiveCall]) -> None:
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._connected.wait(), CONNECT_WITHIN_S)
            if self._peer.connectionState != "connected" or self._over.is_set():
                log.info("a WebRTC call never connected. Its audio was to use %s", reach_of(self._settings))
                return
            self.call = answer()
            if track := self._peer.getReceivers()[0].track:
                self._tasks.start(self._listen(track, self.call))
            await self._over.wait()
            self.call.hang_up()
            await asyncio.sleep(LAST_WORDS_S)
        finally:
            if self.call:
                self.call.hang_up()
            await self._tasks.cancel()
            await self._peer.close()

    def notify(self, notice: Notice) -> None:
        if self._channel is None:
            self._early_notices.append(notice)
        elif self._channel.readyState == "open" and self._channel.bufferedAmount < MAX_UNSENT_BYTES:
            self._channel.send(json.dumps(notice))

    async def transfer(self, number: str) -> bool:
        return False

    def end(self) -> None:
        self.clear()
        self._over.set()
        self._connected.set()

    def _hold(self, on: bool) -> None:
        """While the network is down, the agent stops talking, and does not take the caller for idle."""
        if self.call:
            self.call.hold(on)

    def _went_dead(self) -> None:
        if self.call:
            self.call.hang_up(DEAD_LINE)
        self.end()

    def _state_changed(self) -> None:
        if self._peer.connectionState == "connected":
            self._connected.set()
        elif self._peer.connectionState in ("failed", "closed"):
            self.end()

    async def _listen(self, track: MediaStreamTrack, call: ActiveCall) -> None:
        resampler = av.AudioResampler("s16", "mono", self.rate, threads=1)  # by default, one for each core
        with contextlib.suppress(MediaStreamError):
            while isinstance(frame := await track.recv(), av.AudioFrame):
                if lost := self._jitter_buffer.lost_before(frame.pts or 0, frame.samples):
                    call.lose(lost)
                frame.pts = None
                for converted in resampler.resample(frame):
                    call.hear(pcm_of(converted))

    def _attach(self, channel: RTCDataChannel) -> None:
        self._channel = channel
        channel.on("message", self._receive)
        while self._early_notices:
            self.notify(self._early_notices.popleft())

    def _receive(self, data: str | bytes) -> None:
        receipt = {}
        try:
            message = json.loads(data)
            if isinstance(message, dict) and isinstance(message.get("id"), int):
                receipt = {"id": message["id"]}
            self._obey(message)
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            self.notify({"type": "error", "message": "the message is not JSON"})
        except ValueError as error:
            self.notify({"type": "error", "message": str(error)} | receipt)
        else:
            if receipt:
                self.notify({"type": "received"} | receipt)

    def _obey(self, message: object) -> None:
        if not (call := self.call) or call.ended:
            raise ValueError("the call is not in progress")
        match message:
            case {"type": "text", "text": text}:
                call.type(text)
            case {"type": "typing"}:
                call.note_typing()
            case {"type": "key", "key": key}:
                call.press(key)
            case {"type": "erase"}:
                call.erase_key()
            case {"type": "outage", "on": bool(on)} if self._is_demo:
                call.session.set_state("outage", on)  # the order line's own guard looks for this
            case _:
                raise ValueError('expected {"type": "text", "text": …} or {"type": "key", "key": …}')


def _check(offer: SessionDescription) -> None:
    if sorted(media.kind for media in offer.media) not in (["audio"], ["application", "audio"]):
        raise ValueError("it must have one audio track, at most one data channel section, and no video")
    codecs = [codec.mimeType.lower() for media in offer.media if media.kind == "audio" for codec in media.rtp.codecs]
    if "audio/opus" not in codecs:
        raise ValueError("its audio must include Opus")
