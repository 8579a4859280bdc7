"""Keeps speech engines and agents warm between test calls, on an event loop of its own."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack, ExitStack, aclosing, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from ringfence import RingfenceError
from ringfence.api.agent import AgentConfig
from ringfence.api.model import Model
from ringfence.api.party import Party, check_state
from ringfence.loading.importing import forget_file, reference_to
from ringfence.store import Store

from ..call.engine import Engine, run_engine
from ..call.settings import SpeechSettings
from ..call.speech_engines import SpeechEngines
from .answerers import opening
from .conditions import Conditions
from .sabotage import breakable_runtime
from .simulated_call import Audio, SimulatedCall

T = TypeVar("T")
WARM_AGENTS = 8
CALLED = "+15550123"


class Simulator:
    def __init__(self, settings: SpeechSettings) -> None:
        self._record_to = settings.record
        self._stack = ExitStack()
        self.speech = self._stack.enter_context(closing(SpeechEngines(settings)))
        self._engines: dict[object, tuple[Engine, AsyncExitStack]] = {}
        self._opening = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="ringfence", daemon=True)
        self._thread.start()

    def dial(
        self,
        agent: str | Path | AgentConfig,
        *,
        caller: str | None = None,
        to: str | None = None,
        state: dict[str, Any] | None = None,
        answered_by: Audio | None = None,
        other_agents: Sequence[str | Path | AgentConfig] = (),
        model: Model | None = None,
        timeout: float | None = None,
        wait: bool = True,
        store: Store | None = None,
        **conditions: Any,
    ) -> SimulatedCall:
        """Place a call, and hear out the greeting unless `wait` is False.

        `model` stands in for the agent's own, `timeout` caps every deadline, and the rest are `Conditions`.
        With `to`, `state` or `answered_by`, it is the agent that calls, and by default a person answers.
        The call can be handed off to `other_agents`, which keep their own models.
        """
        if not isinstance(other_agents, list | tuple) or len(other_agents) >= WARM_AGENTS:
            raise ValueError(f"`other_agents` takes a list of up to {WARM_AGENTS - 1} agents.")
        name, *names = (
            _name_of(each) if isinstance(each, AgentConfig) else str(each) for each in (agent, *other_agents)
        )
        engine = self.engine_for(name, start_model=not model)
        others = [self.engine_for(each, start_model=True) for each in names]
        party = Party(caller=caller)
        if (to, state, answered_by) != (None, None, None):
            party = replace(party, called=to or CALLED, outbound=True, state=check_state(state))
        line = Conditions(**conditions)
        first_sounds = opening("person" if answered_by is None else answered_by, line.rate) if party.outbound else b""
        call = SimulatedCall(self.run, engine, party, line, model, timeout, store, others)
        if first_sounds:
            call.send(first_sounds)
        if wait:
            call.wait()
        return call

    def engine_for(self, reference: str, start_model: bool = False) -> Engine:
        # Workers inherit the environment and the folder, so a test that changes either needs new ones.
        environment = frozenset(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
        key = (reference, os.getcwd(), environment)
        with self._opening:
            self._engines[key] = self._engines.pop(key) if key in self._engines else self.run(self._open(reference))
            if len(self._engines) > WARM_AGENTS:
                self.run(self._engines.pop(next(iter(self._engines)))[1].aclose())
            if start_model:
                self.run(self._engines[key][0].parts.runtime.start())
            return self._engines[key][0]

    async def _open(self, reference: str) -> tuple[Engine, AsyncExitStack]:
        forget_file(reference)  # it may have read another test's environment
        async with AsyncExitStack() as stack:
            runtime = await stack.enter_async_context(aclosing(breakable_runtime(reference)))
            await runtime.ready()
            engine = await stack.enter_async_context(run_engine(runtime, self.speech, self._record_to))
            return engine, stack.pop_all()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for _engine, stack in self._engines.values():
                self.run(stack.aclose())
            self.run(self._loop.shutdown_asyncgens())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


def _name_of(agent: AgentConfig) -> str:
    if reference := reference_to(agent):
        return reference
    raise RingfenceError("Worker processes import the agent, so it must be a variable at the top level of a module.")
