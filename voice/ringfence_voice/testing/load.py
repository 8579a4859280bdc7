"""Many callers at once, in real time, on lines with no network."""

import asyncio
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ringfence import Conversation
from ringfence.api.party import Party

from ..audio.pcm import FRAME_S, PHONE_BAND, Samples, from_ulaw, seconds_in, size_of, to_pcm, to_ulaw
from ..call.engine import Engine
from ..call.line import Notice

RAMP_S = 4.0
PATIENCE_S = 6.0
THINKING_S = 0.6
FRAME = size_of(FRAME_S, PHONE_BAND)


@dataclass
class Tally:
    waits: list[float] = field(default_factory=list)
    lost: int = 0
    failed: int = 0
    dropouts: int = 0

    def percentile_ms(self, share: float) -> int | None:
        return round(float(np.percentile(self.waits, share)) * 1000) if self.waits else None


def stand_in_model(conversation: Conversation) -> str:
    """Each reply differs from its first word on, so that the cache of speech is no help."""
    return f"{random.randrange(20, 100)} items are due in {random.randrange(2, 100)} days."


class _Caller:
    rate = PHONE_BAND
    can_transfer = False

    def __init__(self, engine: Engine, tally: Tally) -> None:
        self._tally = tally
        self._loop = asyncio.get_running_loop()
        self._due = self._dry_at = self._loop.time()
        self._replied_at: float | None = None
        self._mid_sound = False
        self.call = engine.answer(self, Party())

    def play(self, pcm: bytes) -> None:
        now = self._loop.time()
        self._tally.dropouts += self._mid_sound and 0.03 < now - self._dry_at < 1
        self._mid_sound = int(np.abs(np.frombuffer(pcm[-FRAME:], np.int16)).max()) > 400
        self._dry_at = max(self._dry_at, now) + seconds_in(len(pcm), self.rate)

    def clear(self) -> None:
        self._dry_at, self._mid_sound = self._loop.time(), False

    def mark(self, played: Callable[[], None]) -> None:
        played()

    def notify(self, notice: Notice) -> None:
        if notice["type"] == "reply" and notice["outcome"] != "interrupted":
            self._tally.failed += notice["outcome"] == "failed"
            self._replied_at = self._replied_at or self._loop.time()

    async def transfer(self, number: str) -> bool:
        return False

    def end(self) -> None:
        """The caller's loop sees that the call has ended."""

    async def _send(self, frame: bytes = bytes(FRAME)) -> None:
        self._due += FRAME_S
        await asyncio.sleep(self._due - self._loop.time())
        self.call.hear(frame)

    async def converse(self, speech: Iterator[Samples], until: float) -> None:
        while self._due < until and not self.call.ended:
            while self._due < self._dry_at + THINKING_S or not self.call.floor.at_rest:
                if self.call.ended:
                    return
                await self._send()
            pcm = from_ulaw(to_ulaw(to_pcm(next(speech))))
            for offset in range(0, len(pcm), FRAME):
                await self._send(pcm[offset : offset + FRAME].ljust(FRAME, b"\0"))
            spoke_until, self._replied_at = self._due, None
            while (self._replied_at or math.inf) > self._due < spoke_until + PATIENCE_S:
                await self._send()
            if self._replied_at:
                self._tally.waits.append(self._replied_at - spoke_until)
            else:
                self._tally.lost += 1


async def run_load(engine: Engine, speech: Iterator[Samples], calls: int, seconds: float) -> Tally:
    tally, until = Tally(), asyncio.get_running_loop().time() + RAMP_S * (calls > 1) + seconds

    async def dial(index: int) -> None:
        await asyncio.sleep(RAMP_S * index / calls)
        while asyncio.get_running_loop().time() < until:
            caller = _Caller(engine, tally)
            await caller.converse(speech, until)
            caller.call.hang_up()
            await asyncio.sleep(FRAME_S)

    await asyncio.gather(*map(dial, range(calls)))
    await engine.hang_up_all()
    return tally
