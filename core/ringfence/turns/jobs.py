"""Runs one conversation's user code, and carries back what it changes and asks for."""

import asyncio
import contextlib
import copy
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..api.actions import Action, TransferFailure
from ..api.call import RECENT_TURNS, Call
from ..api.party import Party
from ..api.scope import Scope
from ..api.user import User
from ..common.errors import RingfenceError, StoreError
from ..common.failure import Failure
from ..store import TURN_PATIENCE_S, Store
from ..store.attempt import Attempt
from ..workers.pool import WorkerPool
from .languages import Languages
from .turn import State, Turn

log = logging.getLogger("ringfence")
MAX_WAITING_WRITES = 64


@dataclass(frozen=True)
class Job:
    """One run of a processor, tool, hook, private-entry handler or model."""

    kind: str
    name: str
    turn: Turn | None  # a hook has none
    snapshot: str | None = None


class JobRunner:
    def __init__(
        self, pool: WorkerPool, store: Store, channel: str, party: Party, turn_times: deque[float], languages: Languages
    ) -> None:
        self.pool, self.store, self.channel, self.party, self.turn_times = pool, store, channel, party, turn_times
        self.state: State = copy.deepcopy(party.state)
        self.languages = languages
        self.failed_transfer: TransferFailure | None = None
        self.on_action: Callable[[Job, Action], None] = lambda job, action: None

    async def run(self, job: Job, seconds: float, **arguments: Any) -> Any:
        """In a worker. The result of the user's function, or a Failure."""
        party, state = self.party, dict(self._state_of(job))
        message = arguments | {
            "kind": job.kind,
            "name": job.name,
            "snapshot": job.snapshot,
            "channel": self.channel,
            "user": {"id": party.identity, "phone": party.phone, "recent_turns": list(self.turn_times)},
            "call": self._call_for(job) | {"state": state},
        }
        with self._actions_of(job) as request:
            answer = await self.pool.run(message, seconds, request)
        if isinstance(answer, Failure):
            return answer
        if "state" in answer:
            self._keep_changes(job, state, answer["state"])
        return answer["result"]

    @contextlib.contextmanager
    def in_process(self, job: Job) -> Iterator[Scope]:
        """For a model, which runs in this process and perhaps on another thread."""
        loop, home = asyncio.get_running_loop(), threading.get_ident()

        def request(action: Action) -> None:
            if threading.get_ident() == home:
                act(action)
            else:
                with contextlib.suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(act, action)

        def ask(operation: str, arguments: dict[str, Any]) -> Any:
            if threading.get_ident() == home:
                raise RingfenceError("An async model must use the store through asyncio.to_thread, or all calls wait.")
            if failed:
                raise StoreError("The model has failed, so it can no longer use the store.")
            attempts.append(attempt := Attempt())
            with attempt.running():
                return self.store.ask(operation, arguments)

        party, state, failed = self.party, dict(self._state_of(job)), False
        attempts = deque[Attempt](maxlen=MAX_WAITING_WRITES)
        call = Call(**self._call_for(job), state=copy.deepcopy(state), _request=request)
        try:
            with self._actions_of(job) as act:
                yield Scope(ask, self.channel, User(party.identity, party.phone, list(self.turn_times)), call)
        except Failure:
            failed = True
            for attempt in attempts:  # the caller is told to try again, so no write may land later
                attempt.abandon()
            raise
        finally:
            if not failed:
                with contextlib.suppress(RuntimeError):  # an interrupted model's thread is changing it now
                    self._keep_changes(job, state, copy.deepcopy(call.state))

    @contextlib.contextmanager
    def _actions_of(self, job: Job) -> Iterator[Callable[[Action], None]]:
        """Code that was interrupted or timed out may run on, but what it asks for after this block is refused."""
        running = True

        def request(action: Action) -> None:
            if running:
                self.on_action(job, action)
            else:
                log.warning("call %s: refused an action from a %s that had ended", self.party.call_id, job.kind)

        try:
            yield request
        finally:
            running = False

    def _call_for(self, job: Job) -> dict[str, Any]:
        who = {"id": self.party.call_id, "caller": self.party.caller, "called": self.party.called}
        language = job.turn.language if job.turn else self.languages.current
        course = {"direction": self.party.direction, "failed_transfer": self.failed_transfer}
        return who | course | {"language": language, "_languages": self.languages.declared}

    def _state_of(self, job: Job) -> State:
        return job.turn.state if job.turn else self.state

    def _keep_changes(self, job: Job, before: State, after: State) -> None:
        """Key by key, since another job may have changed the others meanwhile."""
        state = self._state_of(job)
        for key in before.keys() - after.keys():
            state.pop(key, None)
        state |= {key: value for key, value in after.items() if key not in before or repr(before[key]) != repr(value)}

    async def recall_turn_times(self) -> None:
        """Add the user's turns on other servers, so that a rate limit cannot be dodged by calling again."""
        if self.store.url and (user := self.party.user_id or self.party.phone):
            with contextlib.suppress(StoreError):
                stored = await self.store.run(lambda tables: tables.turns.times(user, RECENT_TURNS), TURN_PATIENCE_S)
                times = sorted({*stored, *self.turn_times})
                self.turn_times.clear()
                self.turn_times.extend(times)
