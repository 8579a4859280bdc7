"""What a call needs from its transport, and from time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from ringfence.api.actions import TransferFailure

Notice = dict[str, Any]
DEAD_LINE = "the line went dead"
KEY_S = KEY_GAP_S = 0.1  # of a key that we send, and of the silence after it
TRANSFER_WITHIN_S = 120.0  # after which a line's transfer is cancelled, and counts as unanswered
# "moved": it failed, and another server process has taken up the call, with `ActiveCall.resume`.
TransferOutcome = Literal["connected", "moved"] | TransferFailure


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

    async def transfer(self, number: str) -> TransferOutcome | bool:
        """Pass the caller on, and return once it is known how that went. True is "connected", and False "failed".

        Meanwhile the call says nothing, needs no audio, and is not idle. So a line may lose its stream, as a carrier's
        does during <Dial>, if it does not hang up for that, and has a stream again before it returns a failure.
        It is cancelled if the call ends.
        """

    def end(self) -> None: ...


@dataclass(frozen=True)
class Briefing:
    """For the person who is asked to take a call: who is calling and why, and which key to press."""

    text: str = field(repr=False)
    audio: bytes = field(repr=False)  # at the line's rate
    accept_key: str = "1"


@runtime_checkable
class WarmLine(Protocol):
    """A line that can ring somebody while it keeps the caller. On any other, a warm transfer is a plain one."""

    async def warm_transfer(self, number: str, briefing: Briefing) -> TransferOutcome:
        """Ring, and play the briefing to whoever answers. "declined" if they hang up, or do not press its key.

        Meanwhile the call plays the caller a waiting tone. Return "connected" as soon as the key is pressed. The call
        then clears its audio and calls `end`, which now means only that the agent has left: the line joins the two.
        It is cancelled if the call ends, and must then drop the second leg.
        """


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
