"""One 20 ms beat for every line that must be fed in real time, so that they share a wake-up."""

import asyncio
from collections.abc import Callable

from .pcm import FRAME_S

MAX_BEHIND_S = 0.2  # further behind than this, a burst would only overflow the far end's buffer


class FrameClock:
    def __init__(self) -> None:
        self._listeners: dict[Callable[[], None], None] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0

    def join(self, on_tick: Callable[[], None]) -> None:
        self._listeners[on_tick] = None
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._due = loop.time()
            self._timer = loop.call_at(self._due, self._tick)

    def leave(self, on_tick: Callable[[], None]) -> None:
        self._listeners.pop(on_tick, None)
        if self._timer and not self._listeners:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        loop = asyncio.get_running_loop()
        self._due = max(self._due, loop.time() - MAX_BEHIND_S) + FRAME_S
        self._timer = loop.call_at(self._due, self._tick)
        for on_tick in list(self._listeners):
            try:
                on_tick()
            except Exception as error:  # one line's fault must not cost the others their beat
                loop.call_exception_handler({"message": "a line failed", "exception": error})
                self.leave(on_tick)
