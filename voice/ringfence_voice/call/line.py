"""What a call needs from its transport, and from time."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

Notice = dict[str, Any]
DEAD_LINE = "the line went dead"
KEY_S = KEY_GAP_S = 0.1  # of a key that we send, and of the silence after it


class Line(Protocol):
    """Translates a wire format, and decides nothing. Audio is 16-bit mono PCM at `rate`, both ways."""

    rate: int
    can_transfer: bool

    def play(self, pcm: bytes) -> None:
        """Queue audio after what is already queued."""

    def clear(self) -> None:
        """Drop the queued audio, and any mark."""

    def mark(self, played: Callable[[], None]) -> None:
        """Call back when the queued audio has reached the caller. A newer mark replaces an older one."""

    def notify(self, notice: Notice) -> None:
        """Pass on a transcript, reply or change of state, if the line has a way to."""

    async def transfer(self, number: str) -> bool:
        """Pass the caller on. False if the far end would not, and the call goes on."""

    def end(self) -> None: ...


@runtime_checkable
class KeyLine(Protocol):
    """A line that may have events for keys. Any other is played their tones."""

    def send_keys(self, keys: str) -> bool:
        """Begin to send them now. False if this call has no such events."""


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    """An event loop is one. A recording has its own, which runs as fast as the work allows."""

    def time(self) -> float: ...

    def call_at(self, when: float, callback: Callable[[], object], /) -> Timer: ...


class Alarm:
    """One timer that can be set again and again."""

    def __init__(self, clock: Clock, ring: Callable[[], object]) -> None:
        self._clock = clock
        self._ring = ring
        self._timer: Timer | None = None
        self._when: float | None = None

    def set(self, when: float | None) -> None:
        if when != self._when:
            if self._timer:
                self._timer.cancel()
            # Event loops round to the millisecond, and must not ring before the time asked for.
            self._when, self._timer = when, None if when is None else self._clock.call_at(when + 0.001, self._fire)

    def _fire(self) -> None:
        self._when = self._timer = None
        self._ring()
