"""Turning a peer's RTP packets into audio and keys, and ours into packets. There is no I/O here."""

import secrets
import struct
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ...audio.codecs import CODECS, Coder, clock_of
from ...audio.jitter import LossCounter, Reorderer
from ...audio.pcm import FRAME_S, PHONE_BAND, seconds_in, size_of, to_pcm, to_samples
from .key_events import KeyReader, key_payloads
from .sdp import KEYS, STATIC_FORMATS, Description

HEADER = struct.Struct("!BBHII")
MARKER = 0x80
COMFORT_NOISE = 13
MAX_GAP_S = 0.5  # the call itself notices a longer silence
MAX_CONCEALED_FRAMES = 3
WAIT_FOR_LATE_BEATS = 4
MAX_WAITING_KEY_FRAMES = 3000


class Packet(NamedTuple):
    kind: int
    number: int
    timestamp: int
    source: int
    payload: bytes
    is_marked: bool = False


def is_rtcp(data: bytes) -> bool:
    """On a port that the two share (RFC 5761)."""
    return len(data) > 1 and 192 <= data[1] < 224


def unpack(data: bytes) -> Packet | None:
    """None for what is not RTP, which includes RTCP."""
    if len(data) <= HEADER.size:
        return None
    flags, kind, number, timestamp, source = HEADER.unpack_from(data)
    start, end = HEADER.size + 4 * (flags & 0x0F), len(data) - (data[-1] if flags & 0x20 else 0)
    if flags & 0x10:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    if flags >> 6 != 2 or is_rtcp(data) or start >= end:
        return None
    return Packet(kind & 0x7F, number, timestamp, source, data[start:end], kind >= MARKER)


class Sender:
    """One stream of ours, in one codec."""

    def __init__(self, codec: str, rate: int) -> None:
        self._number, self.timestamp, self.source = secrets.randbits(15), secrets.randbits(31), secrets.randbits(32)
        self.packets = self.octets = 0
        self._encode, self._clock = CODECS[codec].encoder(rate), clock_of(codec)
        self._step = round(FRAME_S * self._clock)
        self._resuming = True
        self._keys: deque[bytes | None] = deque()
        self._pressed_at: int | None = None

    def press(self, key: str) -> None:
        if len(self._keys) < MAX_WAITING_KEY_FRAMES:
            self._keys += key_payloads(key, self._clock)

    def pack(self, pcm: bytes, theirs: Description) -> bytes:
        """A key that is down takes the frame's place."""
        self._number, self.timestamp = (self._number + 1) & 0xFFFF, (self.timestamp + self._step) & 0xFFFFFFFF
        if (payload := self._keys.popleft() if self._keys else None) and theirs.keys_type is not None:
            kind = theirs.keys_type | MARKER * (self._pressed_at is None)
            timestamp = self._pressed_at = self.timestamp if self._pressed_at is None else self._pressed_at
        else:
            kind, timestamp, payload = theirs.audio_type | MARKER * self._resuming, self.timestamp, self._encode(pcm)
            self._resuming, self._pressed_at = False, None
        self.packets, self.octets = self.packets + 1, self.octets + len(payload)
        return HEADER.pack(0x80, kind, self._number, timestamp, self.source) + payload

    def skip(self) -> None:
        self.timestamp, self._resuming = (self.timestamp + self._step) & 0xFFFFFFFF, True


class Receiver:
    def __init__(
        self,
        on_audio: Callable[[bytes], None],
        on_key: Callable[[str], None],
        rate: int = PHONE_BAND,
        on_loss: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        self.key_beat = -1  # when a key was last reported down
        self.beats = 0
        self._on_audio, self._on_key, self._on_loss, self._rate = on_audio, on_key, on_loss, rate
        self._silence = bytes(size_of(FRAME_S, rate))
        self._order: Reorderer[Packet] = Reorderer()
        self._decoders: dict[str, Coder] = {}
        self._keys = KeyReader()
        self._source: int | None = None
        self._losses = LossCounter()
        self._due: int | None = None  # the next audio's timestamp
        self._last_audio = b""
        self._quiet_beats = 0
        self._is_silent = False

    def add(self, packet: Packet, theirs: Description) -> None:
        if packet.source != self._source:
            self._source, self._order, self._due = packet.source, Reorderer(), None
            self._losses = LossCounter()
        self._quiet_beats = 0
        for each in self._order.add(packet.number, packet):
            self._take(each, theirs)

    def skip(self) -> None:
        """A packet was left out on purpose, so it is no loss."""
        self._source = None

    def beat(self, theirs: Description) -> None:
        self.beats, self._quiet_beats = self.beats + 1, self._quiet_beats + 1
        if self._quiet_beats >= WAIT_FOR_LATE_BEATS:
            for each in self._order.skip_gap():
                self._take(each, theirs)
        if self._is_silent:
            self._on_audio(self._silence)

    def _take(self, packet: Packet, theirs: Description) -> None:
        if lost := self._losses.lost_before(packet.number):
            self._report_loss(lost, packet, theirs)
        name = theirs.formats.get(packet.kind) or STATIC_FORMATS.get(packet.kind, "")
        if name in CODECS:
            self._play(packet, name, bool(lost))
        elif name.startswith(KEYS):
            if key := self._keys.read(packet.payload, packet.timestamp, packet.is_marked, lost, self.beats * FRAME_S):
                self._on_key(key)
            self.key_beat = self.beats
        elif packet.kind == COMFORT_NOISE:  # the peer will send nothing until there is speech again
            self._is_silent, self._due = True, None

    def _report_loss(self, lost: int, packet: Packet, theirs: Description) -> None:
        seconds = lost * (seconds_in(len(self._last_audio), self._rate) or FRAME_S)
        if self._due is not None:  # a relay may renumber a stream that has no hole
            seconds = min(seconds, ((packet.timestamp - self._due) & 0xFFFFFFFF) / clock_of(theirs.codec))
        self._on_loss(seconds)

    def _play(self, packet: Packet, codec: str, lost: bool) -> None:
        decode = self._decoders.get(codec) or self._decoders.setdefault(codec, CODECS[codec].decoder(self._rate))
        if not (pcm := decode(packet.payload)):
            return
        clock = clock_of(codec)
        gap = 0 if self._due is None else ((packet.timestamp - self._due) & 0xFFFFFFFF) / clock
        filler = self._fill(size_of(gap, self._rate), lost) if 0 < gap < MAX_GAP_S else b""
        self._due = packet.timestamp + len(pcm) * clock // (2 * self._rate)
        self._is_silent, self._last_audio = False, pcm
        self._on_audio(filler + pcm)

    def _fill(self, size: int, lost: bool) -> bytes:
        """A hole in a word is heard better as a fading echo of what came before than as silence."""
        last = to_samples(self._last_audio[-len(self._silence) :])
        echo = b"".join(to_pcm(last * 0.7**step) for step in range(1, MAX_CONCEALED_FRAMES + 1)) if lost else b""
        return echo[:size].ljust(size, b"\0")
