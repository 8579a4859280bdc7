"""Sends one conversation's jobs to its workers, and carries back what they change and ask for."""

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from ..api.actions import Action, EnterPrivately
from ..api.call import RECENT_TURNS, Call
from ..api.party import Party
from ..api.scope import Scope
from ..api.user import User
from ..common.errors import RingfenceError, StoreError
from ..common.failure import Failure
from ..store import TURN_PATIENCE_S, Store
from ..workers.pool import WorkerPool


class JobRunner:
    def __init__(self, pool: WorkerPool, store: Store, channel: str, party: Party, turn_times: deque[float]) -> None:
        self.pool, self.store, self.channel, self.party, self.turn_times = pool, store, channel, party, turn_times
        self.state: dict[str, Any] = {}
        self.on_action: Callable[[Action, str], None] = lambda action, kind: None  # with the kind of job that asked
        self.acted = False
        self.private_entry_snapshot: str | None = None  # the handler is in the version that asked for the entry

    async def run(
        self,
        kind: str,
        name: str,
        seconds: float,
        snapshot: str | None = None,
        **arguments: Any,
    ) -> Any:
        """The result of the user's function, or a Failure."""
        party = self.party
        job = arguments | {
            "kind": kind,
            "name": name,
            "snapshot": snapshot,
            "channel": self.channel,
            "user": {"id": party.identity, "phone": party.phone, "recent_turns": list(self.turn_times)},
            "call": {"id": party.call_id, "caller": party.caller, "called": party.called, "state": self.state},
        }
        answer = await self.pool.run(job, seconds, lambda action: self._act(action, kind, snapshot))
        if isinstance(answer, Failure):
            return answer
        if "state" in answer:
            self.state.clear()
            self.state.update(answer["state"])
        return answer["result"]

    async def recall_turn_times(self) -> None:
        """Add the user's turns on other servers, so that a rate limit cannot be dodged by calling again."""
        if self.store.url and (user := self.party.user_id or self.party.phone):
            with contextlib.suppress(StoreError):
                stored = await self.store.run(lambda tables: tables.turns.times(user, RECENT_TURNS), TURN_PATIENCE_S)
                times = sorted({*stored, *self.turn_times})
                self.turn_times.clear()
                self.turn_times.extend(times)

    def _act(self, action: Action, kind: str = "model", snapshot: str | None = None) -> None:
        self.acted = True
        if isinstance(action, EnterPrivately):
            self.private_entry_snapshot = snapshot
        self.on_action(action, kind)

    def scope_for_model(self) -> Scope:
        """A model runs in this process, and perhaps on another thread."""
        loop, home = asyncio.get_running_loop(), threading.get_ident()

        def request(action: Action) -> None:
            if threading.get_ident() == home:
                self._act(action)
            else:
                loop.call_soon_threadsafe(self._act, action)

        def ask(operation: str, arguments: dict[str, Any]) -> Any:
            if threading.get_ident() == home:
                raise RingfenceError("An async model must use the store through asyncio.to_thread, or all calls wait.")
            return self.store.ask(operation, arguments)

        party = self.party
        call = Call(party.call_id, party.caller, party.called, self.state, request)
        return Scope(ask, self.channel, User(party.identity, party.phone, list(self.turn_times)), call)
