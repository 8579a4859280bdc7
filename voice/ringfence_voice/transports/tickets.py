"""Short-lived values that can be claimed once, from any server that shares the store."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

from ringfence import StoreError
from ringfence.api.party import Party
from ringfence.store import Store

from .spare_tickets import InFolder, InMemory, Value

if TYPE_CHECKING:
    from ringfence.store.tickets import TicketTable

T = TypeVar("T")
log = logging.getLogger("ringfence")
STORE_WITHIN_S = 1.5
LOOK_EVERY_S = 0.25


class Tickets:
    """A ticket that the store cannot take is kept in `folder`, which server processes share, or else in memory."""

    folder: ClassVar[Path | None] = None

    def __init__(self, store: Store, kind: str, owner: str = "") -> None:
        """The folder serves every agent, so tickets that are for one alone name it as their `owner`."""
        self._store, self._kind, folder = store, kind, self.folder
        self._prefix = f"{kind} for {owner!r}:" if owner else f"{kind}:"
        self._spares: list[InFolder | InMemory] = [InFolder(folder), InMemory()] if folder else [InMemory()]
        self._awaited: list[tuple[str, bool, asyncio.Future[Value | None]]] = []
        self._looking: asyncio.Task[None] | None = None

    async def issue(self, token: str, value: Value, life: float) -> None:
        key = self._key(token)
        for spare in self._spares:
            spare.forget(key)
        try:
            await self._ask(lambda table: table.issue(key, value, life))
        except StoreError as error:
            for spare in self._spares:
                with contextlib.suppress(OSError):
                    spare.issue(key, value, life)
                    log.error("a %s token will work on %s only: %s", self._kind, spare.reach, error)
                    return

    async def peek(self, *tokens: str) -> dict[str, Value]:
        return (await self._peek(tokens))[0]

    async def _peek(self, tokens: Iterable[str]) -> tuple[dict[str, Value], bool]:
        """With whether those that were not found are known to be missing."""
        wanted, is_sure = {self._key(token): token for token in tokens}, True
        found = {key: spare.peek(key) for key in wanted if (spare := self._spare_with(key))}
        if keys := wanted.keys() - found.keys():
            try:
                found |= await self._ask(lambda table: table.peek(keys))
            except StoreError as error:
                log.debug("cannot look up a %s token: %s", self._kind, error)
                is_sure = False
        return {wanted[key]: value for key, value in found.items() if value is not None}, is_sure

    async def redeem(self, token: str) -> Value | None:
        if spare := self._spare_with(key := self._key(token)):
            return spare.redeem(key)
        try:
            return await self._ask(lambda table: table.redeem(key))
        except StoreError as error:
            log.error("cannot claim a %s token: %s", self._kind, error)
            return None

    async def wait_for(self, token: str, seconds: float) -> Value | None:
        """Until some server has issued it. None if the time is up first."""
        seen = await self._wait(token, seconds, gone=False)
        return seen.result() if seen.done() else None

    async def wait_until_gone(self, token: str, seconds: float) -> bool:
        """Until some server has redeemed it. False if the time is up first."""
        return (await self._wait(token, seconds, gone=True)).done()

    async def _wait(self, token: str, seconds: float, gone: bool) -> asyncio.Future[Value | None]:
        awaited = (token, gone, seen := asyncio.get_running_loop().create_future())
        self._awaited.append(awaited)
        self._looking = self._looking or asyncio.create_task(self._look())
        try:
            await asyncio.wait([seen], timeout=seconds)
            return seen
        finally:
            self._awaited.remove(awaited)
            if not self._awaited:
                self._looking.cancel()
                self._looking = None

    async def _look(self) -> None:
        """One query serves all who wait."""
        while True:
            awaited = list(self._awaited)
            found, is_sure = await self._peek(token for token, _, _ in awaited)
            for token, gone, seen in awaited:
                if not seen.done() and (is_sure and token not in found if gone else token in found):
                    seen.set_result(found.get(token))
            await asyncio.sleep(LOOK_EVERY_S)

    def _key(self, token: str) -> str:
        return self._prefix + token

    def _spare_with(self, key: str) -> InFolder | InMemory | None:
        return next((spare for spare in self._spares if key in spare), None)

    async def _ask(self, work: Callable[["TicketTable"], T]) -> T:
        return await self._store.run(lambda tables: work(tables.tickets), STORE_WITHIN_S)


def party_in(ticket: Value | None) -> Party | None:
    return Party(**ticket) if ticket else None
