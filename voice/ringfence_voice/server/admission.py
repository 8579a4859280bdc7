"""Decides whether there is room for a call. Each transport refuses in its own way."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ..common.addresses import is_loopback
from .capacity import SETTLED_AFTER_S, TICK_S, Capacity
from .load_table import LoadTable, Row
from .settings import ServerSettings

log = logging.getLogger("ringfence")
PROMISE_S = 5.0
BROWSER_CALLS_PER_ADDRESS = 10
WEIGHTS = {"webrtc": 1.3}  # Opus and encryption
IMBALANCE = 2  # calls that a worker takes over its share while others have room
Reason = Literal["full", "draining", "address"]


class Busy(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(eq=False)
class CallSlot:
    transport: str
    address: str | None
    _leave: Callable[["CallSlot"], None]
    since: float = field(default_factory=time.monotonic)

    def release(self, *_: object) -> None:
        self._leave(self)


class Admission:
    def __init__(self, settings: ServerSettings, capacity: Capacity, load_table: LoadTable) -> None:
        self.draining = False
        self.streams_starting = 0  # let in, and so to be served even if we begin to drain
        self.on_refusal: Callable[[str, Reason], None] = lambda transport, reason: None
        self.slots: set[CallSlot] = set()
        self._settings, self._capacity, self._load_table = settings, capacity, load_table
        self._promises: dict[str, float] = {}
        self._kept_for_others: deque[float] = deque()
        self._logged_at = 0.0

    @property
    def awaits_streams(self) -> bool:
        return self._promised(self._post()) > 0

    @property
    def is_idle(self) -> bool:
        return not (self.slots or self.streams_starting or self.awaits_streams)

    @property
    def limit(self) -> int:
        """For all workers, before anything has been measured."""
        return self._settings.max_calls or self._capacity.expected * self._load_table.workers

    def promise(self, transport: str, call_id: str, address: str | None = None) -> None:
        """Hold a place for a carrier's stream, which may come to any worker. Raises Busy."""
        self._promises.pop(call_id, None)  # a webhook that is sent again
        self._check(transport, address, promised=False, here=False)
        self._promises[call_id] = time.monotonic()
        self._post()

    def take(self, transport: str, address: str | None = None, promise: str | None = None) -> CallSlot:
        """Raises Busy."""
        promised = promise is not None and self.awaits_streams
        if promise is not None and self._promises.pop(promise, None) is None and promised:
            self._kept_for_others.append(time.monotonic())
        self._check(transport, address, promised, here=True, is_new=promise is None)
        self.slots.add(slot := CallSlot(transport, address, self._leave))
        self._post()
        return slot

    def would_take_stream(self) -> bool:
        return self.awaits_streams or not (self.draining or self._refusal("", None, promised=False, here=True))

    def _leave(self, slot: CallSlot) -> None:
        if slot in self.slots:
            self.slots.remove(slot)
            self._post()

    def _check(self, transport: str, address: str | None, promised: bool, here: bool, is_new: bool = True) -> None:
        reason: Reason | None
        if reason := "draining" if self.draining and is_new else self._refusal(transport, address, promised, here):
            self.on_refusal(transport, reason)
            if (now := time.monotonic()) - self._logged_at > 10:
                self._logged_at = now
                log.warning("refusing a %s call (%s), with %d under way", transport, reason, len(self.slots))
            raise Busy(reason)

    def _refusal(self, transport: str, address: str | None, promised: bool, here: bool) -> Reason | None:
        from_afar = transport == "webrtc" and not is_loopback(address or "")
        most = self._settings.max_calls_per_address or (BROWSER_CALLS_PER_ADDRESS if from_afar else None)
        if address and most and sum(slot.address == address for slot in self.slots) >= most:
            return "address"
        rows, weight = self._post(), WEIGHTS.get(transport, 1)
        waiting = 0 if promised else self._promised(rows)
        if self._settings.max_calls:
            fits = sum(row.calls for row in rows) + waiting < self._settings.max_calls
        elif promised:
            fits = True
        else:
            own = rows[self._load_table.index].room + IMBALANCE
            fits = sum(row.room for row in rows) - waiting >= min(weight, self.limit) and (own >= weight or not here)
        return None if fits else "full"

    @staticmethod
    def _promised(rows: list[Row]) -> float:
        return max(sum(row.promised for row in rows), 0)

    def _post(self) -> list[Row]:
        now = time.monotonic()
        while self._promises and self._promises[oldest := next(iter(self._promises))] < now - PROMISE_S:
            del self._promises[oldest]
        while self._kept_for_others and self._kept_for_others[0] < now - PROMISE_S:
            self._kept_for_others.popleft()
        weights = [(WEIGHTS.get(slot.transport, 1), now - slot.since < SETTLED_AFTER_S) for slot in self.slots]
        load = sum(weight for weight, _ in weights)
        room = self._capacity.calls(load, sum(weight for weight, young in weights if young)) - load
        self._load_table.post(Row(len(self.slots), room, len(self._promises) - len(self._kept_for_others), now))
        return self._load_table.rows()

    async def keep_watch(self) -> None:
        while True:
            self._capacity.tick(time.monotonic())
            self._post()
            await asyncio.sleep(TICK_S)
