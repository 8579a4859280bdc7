"""Short-lived values that can be claimed once, from any server that shares the store."""

import logging
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ringfence import StoreError
from ringfence.api.party import Party
from ringfence.store import Store

if TYPE_CHECKING:
    from ringfence.store.tickets import TicketTable

T = TypeVar("T")
Value = dict[str, Any]
log = logging.getLogger("ringfence")
STORE_WITHIN_S = 1.5
MAX_IN_MEMORY = 100_000


class Tickets:
    """A ticket that the store cannot take is kept in memory instead, so that a lone server still answers."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind = store, kind
        self._in_memory: dict[str, tuple[float, Value]] = {}

    async def issue(self, token: str, value: Value, life: float) -> None:
        try:
            await self._ask(lambda table: table.issue(f"{self._kind}:{token}", value, life))
        except StoreError as error:
            log.error("a %s token will work on this process only: %s", self._kind, error)
            now, kept = time.monotonic(), self._in_memory
            while kept and (kept[oldest := next(iter(kept))][0] < now or len(kept) >= MAX_IN_MEMORY):
                del kept[oldest]
            kept[token] = (now + life, value)

    async def peek(self, *tokens: str) -> dict[str, Value]:
        found = {token: value for token in tokens if (value := self._recall(token)) is not None}
        if keys := {f"{self._kind}:{token}": token for token in tokens if token not in self._in_memory}:
            try:
                found |= {keys[key]: value for key, value in (await self._ask(lambda table: table.peek(keys))).items()}
            except StoreError as error:
                log.debug("cannot look up a %s token: %s", self._kind, error)
        return found

    async def redeem(self, token: str) -> Value | None:
        if token in self._in_memory:
            value = self._recall(token)
            self._in_memory[token] = (0, {})  # spent, even if a slow write reached the store after all
            return value
        try:
            return await self._ask(lambda table: table.redeem(f"{self._kind}:{token}"))
        except StoreError as error:
            log.error("cannot claim a %s token: %s", self._kind, error)
            return None

    def _recall(self, token: str) -> Value | None:
        expires_at, value = self._in_memory.get(token, (0, {}))
        return value if expires_at >= time.monotonic() else None

    async def _ask(self, work: Callable[["TicketTable"], T]) -> T:
        return await self._store.run(lambda tables: work(tables.tickets), STORE_WITHIN_S)


def party_in(ticket: Value | None) -> Party | None:
    return Party(**ticket) if ticket else None
