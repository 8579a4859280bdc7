"""Keys as RTP events (RFC 4733). One press is many packets, and senders differ in what stays the same among them."""

import struct
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ...audio.pcm import FRAME_S
from ...call.line import KEY_GAP_S, KEY_S

EVENTS = "0123456789*#ABCD"
PAYLOAD = struct.Struct("!BBH")
END, VOLUME, END_REPEATS = 0x80, 10, 3
SEGMENT_FROM = 0xF000  # a press too long for its 16-bit duration goes on under a new timestamp
FORGOTTEN_AFTER_S = 0.5
REPEATED_WITHIN_S = 0.07


class _Report(NamedTuple):
    event: int
    timestamp: int
    duration: int
    is_marked: bool
    is_end: bool
    at: float


class KeyReader:
    """Takes packets in the order in which they were sent."""

    def __init__(self) -> None:
        self._last: _Report | None = None
        self._earlier: deque[tuple[int, int]] = deque(maxlen=8)

    def read(self, payload: bytes, timestamp: int, is_marked: bool, lost: int, now: float) -> str | None:
        """The key, if this is the first that we hear of its press. `lost` packets went missing just before it."""
        if len(payload) < PAYLOAD.size or payload[0] >= len(EVENTS):
            return None
        event, flags, duration = PAYLOAD.unpack_from(payload)
        last, report = self._last, _Report(event, timestamp, duration, is_marked, bool(flags & END), now)
        if (
            last
            and last[:2] != report[:2]
            and report[:2] in self._earlier
            and report.is_end
            and not is_marked
            and not lost
        ):
            return None  # the end of the press before, repeated after this one began
        self._last = report
        if report[:2] not in self._earlier:
            self._earlier.append(report[:2])
        return EVENTS[event] if last is None or last.event != event or _is_new(report, last, lost) else None


def _is_new(report: _Report, last: _Report, lost: int) -> bool:
    """For two packets of the same key."""
    step, waited = (report.timestamp - last.timestamp) & 0xFFFFFFFF, report.at - last.at
    if last.is_end and not report.is_end:
        return bool(step or report.is_marked or lost)
    if last.is_end and step:  # a press cannot begin before the last one ended
        return step >= last.duration or report.is_marked
    if last.is_end:  # a press may be one packet that both begins and ends it, and that too is repeated
        return report.is_marked and (not last.is_marked or waited > REPEATED_WITHIN_S)
    if step == 0:
        return report.is_marked and not last.is_marked and report.duration < last.duration
    is_segment = last.duration >= SEGMENT_FROM and step <= 0xFFFF
    has_grown = report.duration > last.duration and report.duration >= step
    return not (is_segment or has_grown) and (report.is_marked or lost > 1 or waited > FORGOTTEN_AFTER_S)


def key_payloads(key: str, clock: int) -> Iterator[bytes | None]:
    """One for each frame of a press and the gap after it. None leaves that frame to audio."""
    event, step, frames = EVENTS.index(key), round(FRAME_S * clock), round(KEY_S / FRAME_S)
    for frame in range(1, frames):
        yield PAYLOAD.pack(event, VOLUME, frame * step)
    yield from [PAYLOAD.pack(event, END | VOLUME, frames * step)] * END_REPEATS
    yield from [None] * (round(KEY_GAP_S / FRAME_S) - END_REPEATS + 1)
