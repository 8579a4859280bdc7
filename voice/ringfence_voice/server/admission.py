"""Decides whether there is room for a call. Each transport refuses in its own way."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ..common.addresses import is_loopback
from ..transports.protocol import Busy, BusyReason, Transport
from .capacity import TICK_S, Capacity
from .load_table import LoadTable, Row
from .settings import ServerSettings

log = logging.getLogger("ringfence")
RESERVATION_S = 5.0
IMBALANCE = 2  # calls that a server process takes over its share while others have room
SETTLED_AFTER_S = 7.0  # a younger call has not yet shown all that it costs
# Callers who arrive together finish their first sentences together, so each counts for more at first.
ARRIVING_S, ARRIVING_EXTRA = 2.5, 0.4


@dataclass(eq=False)
class TakenSlot:
    transport: Transport
    address: str | None
    _leave: Callable[["TakenSlot"], None]
    since: float

    def release(self) -> None:
        self._leave(self)


@dataclass(frozen=True)
class Reservation:
    release: Callable[[], None]


class Admission:
    def __init__(self, settings: ServerSettings, capacity: Capacity, load_table: LoadTable) -> None:
        self.draining = False
        self.streams_starting = 0  # let in, and so to be served even if we begin to drain
        self.on_refusal: Callable[[str, BusyReason], None] = lambda transport, reason: None
        self.slots: set[TakenSlot] = set()
        self._settings, self._capacity, self._load_table = settings, capacity, load_table
        self._reservations: dict[str, float] = {}  # when each lapses
        self._claimed_from_others: deque[float] = deque()
        self._logged_at = 0.0

    @property
    def awaits_streams(self) -> bool:
        return self._reserved(self._post()) > 0

    @property
    def is_idle(self) -> bool:
        return not (self.slots or self.streams_starting or self.awaits_streams)

    @property
    def limit(self) -> int:
        """For all server processes, with no other program running."""
        return self._settings.max_calls or self._capacity.on_idle_cores * self._load_table.processes

    def reserve(
        self, transport: Transport, reservation: str, address: str | None = None, seconds: float | None = None
    ) -> Reservation:
        """Hold a slot for a carrier's stream, which may come to any server process. Raises Busy."""

        def release() -> None:
            self._reservations.pop(reservation, None)
            self._post()

        self._reservations.pop(reservation, None)  # a webhook that is sent again
        self._check(transport, address, reserved=False, here=False)
        self._reservations[reservation] = time.monotonic() + (seconds or RESERVATION_S)
        self._post()
        return Reservation(release)

    def take(self, transport: Transport, address: str | None = None, reservation: str | None = None) -> TakenSlot:
        """Raises Busy."""
        reserved = reservation is not None and self.awaits_streams
        if reservation is not None and self._reservations.pop(reservation, None) is None and reserved:
            self._claimed_from_others.append(time.monotonic())
        self._check(transport, address, reserved, here=True, is_new=reservation is None)
        return self.take_anyway(transport, address)

    def take_anyway(self, transport: Transport, address: str | None = None) -> TakenSlot:
        """For a call that is already under way, which a full server does not cut off."""
        self.slots.add(slot := TakenSlot(transport, address, self._leave, time.monotonic()))
        self._post_calls()
        return slot

    def would_take_stream(self, transport: Transport) -> bool:
        return self.awaits_streams or not (self.draining or self._refusal(transport, None, reserved=False, here=True))

    def _leave(self, slot: TakenSlot) -> None:
        if slot in self.slots:
            self.slots.remove(slot)
            self._post_calls()

    def _post_calls(self) -> None:
        self._load_table.post_addresses(slot.address for slot in self.slots)
        self._post()

    def _check(
        self, transport: Transport, address: str | None, reserved: bool, here: bool, is_new: bool = True
    ) -> None:
        reason: BusyReason | None
        if reason := "draining" if self.draining and is_new else self._refusal(transport, address, reserved, here):
            self.on_refusal(transport.name, reason)
            if (now := time.monotonic()) - self._logged_at > 10:
                self._logged_at = now
                log.warning("refusing a %s call (%s), with %d under way", transport.name, reason, len(self.slots))
            raise Busy(reason)

    def _refusal(self, transport: Transport, address: str | None, reserved: bool, here: bool) -> BusyReason | None:
        by_default = None if is_loopback(address or "") else transport.calls_per_remote_address
        most = self._settings.max_calls_per_address or by_default
        if address and most and self._load_table.calls_from(address) >= most:
            return "address"
        rows, weight = self._post(), transport.call_weight
        waiting = 0 if reserved else self._reserved(rows)
        if self._settings.max_calls:
            fits = sum(row.calls for row in rows) + waiting < self._settings.max_calls
        elif reserved:
            fits = True
        else:
            own = rows[self._load_table.index].room + IMBALANCE
            room = sum(row.room for row in rows) - waiting * (1 + ARRIVING_EXTRA)
            is_nearly_empty = sum(row.calls for row in rows) + waiting + 1 <= self._capacity.fewest * len(rows)
            fits = is_nearly_empty or (room >= weight and (own >= weight or not here))
        return None if fits else "full"

    @staticmethod
    def _reserved(rows: list[Row]) -> float:
        return max(sum(row.reserved for row in rows), 0)

    def _post(self) -> list[Row]:
        now = time.monotonic()
        self._reservations = {name: until for name, until in self._reservations.items() if until >= now}
        while self._claimed_from_others and self._claimed_from_others[0] < now - RESERVATION_S:
            self._claimed_from_others.popleft()
        load = arriving = settled = 0.0
        for slot in self.slots:
            weight, age = slot.transport.call_weight, now - slot.since
            load += weight
            arriving += weight * max(1 - age / ARRIVING_S, 0)
            settled += weight * min(age / SETTLED_AFTER_S, 1)
        room = self._capacity.calls(load) - load - ARRIVING_EXTRA * arriving
        reserved = len(self._reservations) - len(self._claimed_from_others)
        self._load_table.post(Row(len(self.slots), room, reserved, now, settled))
        return self._load_table.rows()

    async def publish_load(self) -> None:
        while True:
            self._capacity.tick(time.monotonic())
            self._post()
            await asyncio.sleep(TICK_S)
