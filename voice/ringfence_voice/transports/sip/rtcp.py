"""RTCP reports (RFC 3550), by which a trunk judges that a call is alive, and how well it is heard. There is no I/O."""

import random
import secrets
import struct

from .rtp import Packet, Sender

SENDER_REPORT, RECEIVER_REPORT, DESCRIPTION = 200, 201, 202
INTERVAL_S = 4.0  # give or take a quarter, so that none is later than the 5 s that peers expect
NTP_EPOCH = 2_208_988_800
MAX_JUMP = 3000  # in sequence numbers, past which the sender has restarted
WORD = 0xFFFFFFFF


class Reception:
    """Counts one source's packets."""

    def __init__(self, first: Packet) -> None:
        self.source = first.source
        self._first = self._highest = first.number
        self._received = self._received_before = self._expected_before = 0
        self._transit: int | None = None
        self._jitter = 0.0

    def add(self, packet: Packet, arrival: int | None) -> None:
        """`arrival` is in timestamp units, and None for a packet whose timestamp is not that of its sending."""
        ahead = (packet.number - self._highest) & 0xFFFF
        if ahead < 0x10000 - MAX_JUMP:
            self._highest += ahead
            self._first += ahead - 1 if ahead > MAX_JUMP else 0  # what was skipped was not lost
        self._received += 1
        if arrival is not None:
            transit = arrival - packet.timestamp
            change = 0 if self._transit is None else (transit - self._transit + 2**31 & WORD) - 2**31
            self._transit, self._jitter = transit, self._jitter + (abs(change) - self._jitter) / 16

    def block(self) -> bytes:
        """A report block, but for its last two words."""
        expected = self._highest - self._first + 1
        lately, received = expected - self._expected_before, self._received - self._received_before
        self._expected_before, self._received_before = expected, self._received
        fraction = min((lately - received) * 256 // lately, 255) if lately > received else 0
        lost = max(min(expected - self._received, 0x7FFFFF), -0x800000) & 0xFFFFFF
        return struct.pack("!4I", self.source, fraction << 24 | lost, self._highest & WORD, round(self._jitter))


class Reporter:
    def __init__(self, now: float) -> None:
        self.due = now + _interval() / 2
        self._name = secrets.token_urlsafe(12).encode()  # which names no user or host (RFC 7022)
        self._reception: Reception | None = None
        self._their_report: tuple[int, int, float] | None = None  # its source, its time, and when it came
        self._reported_packets = 0

    def count(self, packet: Packet, arrival: int | None) -> None:
        if not self._reception or self._reception.source != packet.source:
            self._reception = Reception(packet)
        self._reception.add(packet, arrival)

    def read(self, data: bytes, now: float) -> bool:
        """Whether it is RTCP."""
        if len(data) < 8 or data[0] >> 6 != 2 or 4 + 4 * int.from_bytes(data[2:4]) > len(data):
            return False
        if data[1] == SENDER_REPORT and len(data) >= 28:
            self._their_report = (int.from_bytes(data[4:8]), int.from_bytes(data[10:14]), now)
        return True

    def report(self, sender: Sender, now: float, wall_time: float) -> bytes:
        self.due = now + _interval()
        source, block, kind, sent = sender.source.to_bytes(4), self._block(now), RECEIVER_REPORT, b""
        if sender.packets != self._reported_packets:
            self._reported_packets, kind, ntp = sender.packets, SENDER_REPORT, int((wall_time + NTP_EPOCH) * 2**32)
            sent = struct.pack("!Q3I", ntp % 2**64, sender.timestamp, sender.packets & WORD, sender.octets & WORD)
        name = source + bytes([1, len(self._name)]) + self._name + b"\0"
        return _packet(kind, bool(block), source + sent + block) + _packet(DESCRIPTION, 1, name)

    def _block(self, now: float) -> bytes:
        if not self._reception:
            return b""
        source, time, came = self._their_report or (None, 0, now)
        echo = (time, round((now - came) * 65536) & WORD) if source == self._reception.source else (0, 0)
        return self._reception.block() + struct.pack("!2I", *echo)


def _interval() -> float:
    return INTERVAL_S * random.uniform(0.75, 1.25)


def _packet(kind: int, count: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    return struct.pack("!BBH", 0x80 | count, kind, len(body) // 4) + body
