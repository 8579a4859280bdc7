"""Puts audio packets back in order, and delays none that is already in it.

aiortc's own buffer holds every packet for 80 ms. That smooths playback, but a recognizer only waits longer.
"""

from aiortc import RTCRtpReceiver
from aiortc.jitterbuffer import JitterFrame
from aiortc.rtp import RtpPacket

WRAP = 1 << 16
MAX_HELD = 3  # behind a missing packet, before it counts as lost
MAX_LATE = 100  # further back than this, the sender has restarted


class Reorderer:
    def __init__(self) -> None:
        self._next: int | None = None
        self._held: dict[int, JitterFrame] = {}

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        due = packet.sequence_number if self._next is None else self._next
        if 0 < (due - packet.sequence_number) % WRAP <= MAX_LATE:
            return False, []
        self._held[packet.sequence_number] = JitterFrame(packet.payload, packet.timestamp)
        if due not in self._held and len(self._held) > MAX_HELD:
            due = min(self._held, key=lambda number: (number - due) % WRAP)
        frames = []
        while due in self._held:
            frames.append(self._held.pop(due))
            due = (due + 1) % WRAP
        self._next = due
        return False, [frame for frame in frames if frame.data]


def reorder_without_delay(receiver: RTCRtpReceiver) -> None:
    receiver._RTCRtpReceiver__jitter_buffer = Reorderer()  # type: ignore[attr-defined]
