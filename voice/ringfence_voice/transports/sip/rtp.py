"""Turning a peer's RTP packets into audio and keys, and our audio into packets. There is no I/O here."""

import secrets
import struct
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ...audio.jitter import Reorderer
from ...audio.pcm import FRAME_S, PHONE_BAND, from_alaw, from_ulaw, to_alaw, to_pcm, to_samples, to_ulaw
from .sdp import Description

HEADER = struct.Struct("!BBHII")
SAMPLES = round(FRAME_S * PHONE_BAND)
EVENTS = "0123456789*#ABCD"
COMFORT_NOISE = 13
CODERS = {"pcmu/8000": (to_ulaw, from_ulaw), "pcma/8000": (to_alaw, from_alaw)}
STATIC_DECODERS = {0: from_ulaw, 8: from_alaw}
MAX_GAP_SAMPLES = PHONE_BAND // 2  # the call itself notices a longer silence
MAX_CONCEALED_FRAMES = 3
WAIT_FOR_LATE_BEATS = 4


class Packet(NamedTuple):
    kind: int
    number: int
    timestamp: int
    source: int
    payload: bytes


def unpack(data: bytes) -> Packet | None:
    """None for what is not RTP, which includes RTCP."""
    if len(data) <= HEADER.size:
        return None
    flags, kind, number, timestamp, source = HEADER.unpack_from(data)
    start, end = HEADER.size + 4 * (flags & 0x0F), len(data) - (data[-1] if flags & 0x20 else 0)
    if flags & 0x10:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    if flags >> 6 != 2 or 192 <= kind < 224 or start >= end:
        return None
    return Packet(kind & 0x7F, number, timestamp, source, data[start:end])


class Sender:
    def __init__(self) -> None:
        self._number, self._timestamp, self._source = secrets.randbits(15), secrets.randbits(31), secrets.randbits(32)
        self._resuming = True

    def pack(self, pcm: bytes, theirs: Description) -> bytes:
        kind, self._resuming = theirs.audio_type | self._resuming << 7, False
        self._number, self._timestamp = (self._number + 1) & 0xFFFF, (self._timestamp + SAMPLES) & 0xFFFFFFFF
        return HEADER.pack(0x80, kind, self._number, self._timestamp, self._source) + CODERS[theirs.codec][0](pcm)

    def skip(self) -> None:
        self._timestamp, self._resuming = self._timestamp + SAMPLES, True


class Receiver:
    def __init__(self, on_audio: Callable[[bytes], None], on_key: Callable[[str], None]) -> None:
        self._on_audio, self._on_key = on_audio, on_key
        self._order: Reorderer[Packet] = Reorderer()
        self._source: int | None = None
        self._last_number = 0
        self._due: int | None = None  # the next audio's timestamp
        self._last_audio = b""
        self._presses: deque[tuple[int, int]] = deque(maxlen=8)
        self._quiet_beats = 0
        self._is_silent = False

    def add(self, packet: Packet, theirs: Description) -> None:
        if packet.source != self._source:
            self._source, self._order, self._due = packet.source, Reorderer(), None
        self._quiet_beats = 0
        for each in self._order.add(packet.number, packet):
            self._take(each, theirs)

    def beat(self, theirs: Description) -> None:
        self._quiet_beats += 1
        if self._quiet_beats >= WAIT_FOR_LATE_BEATS:
            for each in self._order.skip_gap():
                self._take(each, theirs)
        if self._is_silent:
            self._on_audio(bytes(2 * SAMPLES))

    def _take(self, packet: Packet, theirs: Description) -> None:
        lost, self._last_number = (packet.number - self._last_number - 1) & 0xFFFF, packet.number
        if packet.kind == theirs.keys_type:
            # Every packet of one press has the timestamp of its start, so any one of them will do.
            press = (packet.timestamp, packet.payload[0])
            if press not in self._presses and press[1] < len(EVENTS):
                self._presses.append(press)
                self._on_key(EVENTS[press[1]])
        elif packet.kind == COMFORT_NOISE:  # the peer will send nothing until there is speech again
            self._is_silent, self._due = True, None
        elif (
            decode := CODERS[theirs.codec][1] if packet.kind == theirs.audio_type else STATIC_DECODERS.get(packet.kind)
        ):
            gap = 0 if self._due is None else (packet.timestamp - self._due) & 0xFFFFFFFF
            filler = self._fill(gap, bool(lost)) if 0 < gap < MAX_GAP_SAMPLES else b""
            self._is_silent, self._due, self._last_audio = (
                False,
                packet.timestamp + len(packet.payload),
                decode(packet.payload),
            )
            self._on_audio(filler + self._last_audio)

    def _fill(self, samples: int, lost: bool) -> bytes:
        """A hole in a word is heard better as a fading echo of what came before than as silence."""
        last = to_samples(self._last_audio[-2 * SAMPLES :])
        echo = b"".join(to_pcm(last * 0.7**step) for step in range(1, MAX_CONCEALED_FRAMES + 1)) if lost else b""
        return echo[: 2 * samples].ljust(2 * samples, b"\0")
