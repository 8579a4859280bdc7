"""Audio waiting to be played, for lines that take it one frame at a time."""

from collections.abc import Callable


class Playout:
    def __init__(self) -> None:
        self._queued = bytearray()
        self._on_empty: Callable[[], None] | None = None

    def play(self, pcm: bytes) -> None:
        self._queued += pcm

    def clear(self) -> None:
        self._queued.clear()
        self._on_empty = None

    def mark(self, played: Callable[[], None]) -> None:
        self._on_empty = played

    def take(self, size: int) -> bytes | None:
        """The next frame, filled out with silence, or None if there is nothing to play."""
        if not self._queued:
            played, self._on_empty = self._on_empty, None
            if played:
                played()
            return None
        frame = bytes(self._queued[:size]).ljust(size, b"\0")
        del self._queued[:size]
        return frame
