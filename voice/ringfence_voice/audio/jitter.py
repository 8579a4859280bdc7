"""A jitter buffer that puts packets back in order, and delays none that is already in it."""

from typing import Generic, TypeVar

T = TypeVar("T")
WRAP = 1 << 16
MAX_HELD = 3  # behind a missing packet, before it counts as lost
MAX_LATE = 100  # further back than this, the sender has restarted


class Reorderer(Generic[T]):
    def __init__(self) -> None:
        self._next: int | None = None
        self._held: dict[int, T] = {}

    def add(self, number: int, packet: T) -> list[T]:
        """The packets that are now due."""
        number %= WRAP
        due = self._next = number if self._next is None else self._next
        if 0 < (due - number) % WRAP <= MAX_LATE:
            return []
        self._held[number] = packet
        return self.skip_gap() if len(self._held) > MAX_HELD else self._release(due)

    def skip_gap(self) -> list[T]:
        """Stop waiting for what is missing."""
        due = self._next or 0
        return self._release(min(self._held, key=lambda number: (number - due) % WRAP)) if self._held else []

    def _release(self, due: int) -> list[T]:
        packets = []
        while due in self._held:
            packets.append(self._held.pop(due))
            due = (due + 1) % WRAP
        self._next = due
        return packets


class LossCounter:
    """Reads the sequence numbers of packets that are in order. A sender that suppresses silence skips none."""

    def __init__(self) -> None:
        self._last: int | None = None

    def lost_before(self, number: int) -> int:
        last, self._last = self._last, number
        skipped = 0 if last is None else (number - last - 1) % WRAP
        return skipped if skipped < WRAP // 2 else 0  # or the sender has restarted
