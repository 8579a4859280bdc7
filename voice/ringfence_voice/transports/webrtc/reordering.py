"""aiortc's jitter buffer holds every packet for 80 ms. That smooths playback, but a recognizer only waits longer."""

from aiortc import RTCRtpReceiver
from aiortc.jitterbuffer import JitterFrame
from aiortc.rtp import RtpPacket

from ...audio.jitter import Reorderer


class _JitterBuffer:
    def __init__(self) -> None:
        self._order: Reorderer[JitterFrame] = Reorderer()

    def add(self, packet: RtpPacket, retransmitted: bool = False) -> tuple[bool, list[JitterFrame]]:
        frames = self._order.add(packet.sequence_number, JitterFrame(packet.payload, packet.timestamp))
        return False, [frame for frame in frames if frame.data]


def reorder_without_delay(receiver: RTCRtpReceiver) -> None:
    receiver._RTCRtpReceiver__jitter_buffer = _JitterBuffer()  # type: ignore[attr-defined]
