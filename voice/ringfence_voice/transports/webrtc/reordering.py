"""aiortc's jitter buffer holds every packet for 80 ms. That smooths playback, but a recognizer only waits longer."""

from collections import deque

from aiortc import RTCRtpReceiver
from aiortc.jitterbuffer import JitterFrame
from aiortc.rtp import RtpPacket

from ...audio.jitter import LossCounter, Reorderer

CLOCK = 48_000  # of Opus
MAX_UNREAD_LOSSES = 1000


class JitterBuffer:
    """Packets are decoded on a thread, so each loss is kept until the audio that follows it comes out."""

    def __init__(self) -> None:
        self._order: Reorderer[RtpPacket] = Reorderer()
        self._counter = LossCounter()
        self._losses: deque[tuple[int, int, int]] = deque(maxlen=MAX_UNREAD_LOSSES)  # from, until and packets
        self._missing = 0
        self._timestamp: int | None = None
        self._position = 0  # of the last packet, counted from the first as aiortc counts a frame's `pts`

    def install(self, receiver: RTCRtpReceiver) -> None:
        receiver._RTCRtpReceiver__jitter_buffer = self  # type: ignore[attr-defined]

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        frames = []
        for each in self._order.add(packet.sequence_number, packet):
            self._missing += self._counter.lost_before(each.sequence_number)
            if each.payload:
                step = 0 if self._timestamp is None else (each.timestamp - self._timestamp) & 0xFFFFFFFF
                if self._missing:
                    self._losses.append((self._position, self._position + step, self._missing))
                self._timestamp, self._position, self._missing = each.timestamp, self._position + step, 0
                frames.append(JitterFrame(each.payload, each.timestamp))
        return False, frames

    def lost_before(self, pts: int, samples: int) -> float:
        """The seconds that were lost just before this decoded frame."""
        lost = 0
        while self._losses and self._losses[0][1] < pts + samples:
            since, until, packets = self._losses.popleft()
            lost += max(min(packets * samples, until - since - samples), 0)  # padding takes numbers, but no time
        return lost / CLOCK
