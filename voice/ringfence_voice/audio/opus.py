"""Opus for a live line, in packets of 20 ms."""

import av

from .files import frame_of

FADE_FRAMES = 3
SILENT_PACKET = b"\xf8\xff\xfe"  # 20 ms of silence


class OpusEncoder:
    """Spends nothing on silence, which is most of what an agent sends."""

    def __init__(self, rate: int) -> None:
        self._rate, self._idle_frames = rate, FADE_FRAMES
        encoder = av.CodecContext.create("libopus", "w")
        encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = rate, "mono", "s16", 40_000
        encoder.options = {"application": "lowdelay", "compression_level": "3"}
        self._encoder = encoder

    def __call__(self, frame: bytes) -> bytes:
        self._idle_frames = 0 if frame.strip(b"\0") else self._idle_frames + 1
        if self._idle_frames >= FADE_FRAMES:
            return SILENT_PACKET
        return b"".join(map(bytes, self._encoder.encode(frame_of(frame, self._rate)))) or SILENT_PACKET
