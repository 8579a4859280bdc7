"""A line with no network, on a clock that runs as fast as the work allows."""

import asyncio
import heapq
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ringfence.api.party import Party

from ..audio.pcm import FRAME_S, WIDEBAND, size_of
from ..audio.playout import Playout
from ..call.engine import Engine
from ..call.line import Briefing, Notice, TransferOutcome

LONGEST_REPLY_S = 1800.0


@dataclass(order=True)
class _Timer:
    when: float
    order: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class SimulatedClock:
    def __init__(self) -> None:
        self._now = 0.0
        self._timers: list[_Timer] = []
        self._order = itertools.count()

    def time(self) -> float:
        return self._now

    def call_at(self, when: float, callback: Callable[[], object]) -> _Timer:
        timer = _Timer(when, next(self._order), callback)
        heapq.heappush(self._timers, timer)
        return timer

    def advance(self, seconds: float) -> None:
        self._now += seconds
        while self._timers and self._timers[0].when <= self._now:
            if callback := heapq.heappop(self._timers).callback:
                callback()


class SimulatedLine(Playout):
    """Time stands still for recognition and synthesis, and runs at its real pace for guards, models and tools."""

    can_transfer = True

    def __init__(
        self,
        engine: Engine,
        party: Party,
        *,
        on_frame: Callable[[bytes, bytes | None], bytes],
        rate: int = WIDEBAND,
    ) -> None:
        """`on_frame` gets each 20 ms from the caller and from the agent, and returns what the engine should hear."""
        super().__init__()
        self.rate = rate
        self.transferred_to: str | None = None
        self.transfer_outcome: TransferOutcome = "connected"
        self.sent_keys = self.briefing = ""
        self.clock = SimulatedClock()
        self._on_frame = on_frame
        self._silence = bytes(size_of(FRAME_S, rate))
        self.call = engine.answer(self, party, self.clock)

    def notify(self, notice: Notice) -> None:
        """Whoever wants the notices watches the engine."""

    def send_keys(self, keys: str) -> bool:
        self.sent_keys += keys
        return False  # so that their tones are played, and meet the line's echo

    async def transfer(self, number: str) -> TransferOutcome:
        self.transferred_to = number if self.transfer_outcome == "connected" else None
        return self.transfer_outcome

    async def warm_transfer(self, number: str, briefing: Briefing) -> TransferOutcome:
        self.briefing = briefing.text
        return await self.transfer(number)

    def end(self) -> None:
        """Whoever drives the line sees that the call has ended."""

    async def send(self, pieces: Iterable[bytes]) -> bool:
        """Play the caller's audio, whatever the agent is doing. False if the call ended first."""
        size, pending = len(self._silence), b""
        for piece in pieces:
            pending += piece
            whole = len(pending) - len(pending) % size
            for offset in range(0, whole, size):
                if self.call.ended:
                    return False
                await self.step(pending[offset : offset + size])
            pending = pending[whole:]
        if pending:
            await self.step(pending.ljust(size, b"\0"))
        return True

    async def wait(self, seconds: float) -> None:
        await self.send(itertools.repeat(self._silence, round(seconds / FRAME_S)))

    async def settle(self, or_until: Callable[[], bool] = lambda: False) -> None:
        """Stay silent until the agent has said all that it has to say."""
        await asyncio.sleep(0)
        for _ in range(round(LONGEST_REPLY_S / FRAME_S)):
            await self.step(self._silence)
            if self.call.ended or or_until() or self._is_at_rest:
                return

    @property
    def _is_at_rest(self) -> bool:
        return self.call.floor.at_rest and self.call.gate.at_rest and not self.call.turns

    async def step(self, frame: bytes) -> None:
        call = self.call
        self.clock.advance(FRAME_S)
        call.hear(self._on_frame(frame, self.take(len(frame))))
        await call.listener.work.wait()
        if call.turns:
            await asyncio.wait(list(call.turns), timeout=FRAME_S)
        await call.speaker.work.wait()
