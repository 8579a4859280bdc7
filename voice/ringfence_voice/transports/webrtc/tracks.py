"""The agent's audio, as Opus packets at the pace of real time."""

import asyncio
from fractions import Fraction
from typing import Any

import av
from aiortc import MediaStreamTrack
from aiortc.mediastreams import MediaStreamError

from ...audio.opus import OpusEncoder
from ...audio.pcm import FRAME_S, WIDEBAND, size_of
from ...audio.playout import Playout

FRAME_SIZE = size_of(FRAME_S, WIDEBAND)
TICK = Fraction(1, round(1 / FRAME_S))


class VoiceTrack(MediaStreamTrack):
    """Encodes for itself: aiortc would spend far more on 48 kHz stereo, and as much again on silence."""

    kind = "audio"

    def __init__(self, playout: Playout) -> None:
        super().__init__()
        self._playout = playout
        self._frames = 0
        self._due: float | None = None
        self._encode = OpusEncoder(WIDEBAND)

    async def recv(self) -> "av.Packet[Any]":
        if self.readyState != "live":
            raise MediaStreamError
        now = asyncio.get_running_loop().time()
        self._due = (self._due or now) + FRAME_S
        await asyncio.sleep(self._due - now)
        packet = av.Packet(self._encode(self._playout.take(FRAME_SIZE) or bytes(FRAME_SIZE)))
        packet.pts, packet.time_base = self._frames, TICK
        self._frames += 1
        return packet
