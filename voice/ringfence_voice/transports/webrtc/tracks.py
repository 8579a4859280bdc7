"""The agent's audio, as Opus packets at the pace of real time."""

import asyncio
from fractions import Fraction
from typing import Any

import av
from aiortc import MediaStreamTrack
from aiortc.mediastreams import MediaStreamError

from ...audio.files import frame_of
from ...audio.pcm import FRAME_S, WIDEBAND, size_of
from ...audio.playout import Playout

FRAME_SIZE = size_of(FRAME_S, WIDEBAND)
TICK = Fraction(1, round(1 / FRAME_S))
FADE_FRAMES = 3
SILENT_PACKET = b"\xf8\xff\xfe"  # 20 ms of silence, in Opus


class VoiceTrack(MediaStreamTrack):
    """Encodes for itself: aiortc would spend far more on 48 kHz stereo, and as much again on silence."""

    kind = "audio"

    def __init__(self, playout: Playout) -> None:
        super().__init__()
        self._playout = playout
        self._frames = 0
        self._idle_frames = FADE_FRAMES
        self._due: float | None = None
        encoder = av.CodecContext.create("libopus", "w")
        encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = WIDEBAND, "mono", "s16", 40_000
        encoder.options = {"application": "lowdelay", "compression_level": "3"}
        self._encoder = encoder

    async def recv(self) -> "av.Packet[Any]":
        if self.readyState != "live":
            raise MediaStreamError
        now = asyncio.get_running_loop().time()
        self._due = (self._due or now) + FRAME_S
        await asyncio.sleep(self._due - now)
        pcm = self._playout.take(FRAME_SIZE)
        self._idle_frames = 0 if pcm else self._idle_frames + 1
        payload = SILENT_PACKET
        if self._idle_frames < FADE_FRAMES:
            payload = (
                b"".join(map(bytes, self._encoder.encode(frame_of(pcm or bytes(FRAME_SIZE), WIDEBAND)))) or payload
            )
        packet = av.Packet(payload)
        packet.pts, packet.time_base = self._frames, TICK
        self._frames += 1
        return packet
