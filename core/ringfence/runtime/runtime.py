"""An agent that is ready to take turns."""

import asyncio
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Any, Generic, Self, TypeVar
from uuid import uuid4

from ..api.agent import AgentConfig
from ..api.call import RECENT_TURNS, VOICE
from ..api.party import Party
from ..api.webhook import as_webhook
from ..common.errors import StoreError
from ..common.tasks import Tasks
from ..loading.importing import load_agent
from ..models.running import running_models
from ..store import Store
from ..turns.jobs import Job, JobRunner
from ..turns.languages import Languages
from ..turns.record import Record
from ..turns.report import TurnReport
from ..turns.session import Session
from ..turns.tool_runs import ToolRuns
from ..versions.processor_chain import declared, overrides_for
from ..workers.fork_server import DEFAULT_MAIN, ForkServer
from ..workers.pool import WorkerPool
from .live_calls import keep_calls_live
from .mcp_tools import LIST_WITHIN_S, add_mcp_tools
from .rollout import Rollout
from .webhooks import WebhookSender

T = TypeVar("T")
log = logging.getLogger("ringfence")
REMEMBERED_USERS = 10_000
EXPIRE_EVERY_S = 600.0


class Runtime:
    def __init__(
        self, agent: AgentConfig, fork_server: ForkServer, store_url: str | None = None, sandbox: bool = False
    ) -> None:
        """With no URL the store is a throwaway. A `sandbox` takes only deployed versions from the one at the URL."""
        self.agent, self.fork_server = agent, fork_server
        self.models = running_models(agent)
        self._live = Store(store_url, agent.name)
        self.store = Store(None, agent.name) if sandbox else self._live
        overrides = overrides_for(agent, uuid4().hex) if sandbox else []
        self.rollout = Rollout(declared(agent), fork_server, self._live, overrides)
        self.observers: list[Callable[[TurnReport], None]] = []  # of each turn, as it ends
        self.text_sessions = 0
        self.closing = Tasks()  # text sessions that have answered
        self._upkeep = Tasks()
        self._has_mcp_tools = False
        self._webhooks: WebhookSender | None = None
        self.forget_users()

    @classmethod
    def load(
        cls, reference: str, store_url: str | None = None, sandbox: bool = False, entry: str = DEFAULT_MAIN
    ) -> Self:
        """Imports `app.py:agent` or `module:agent`, here and in its workers."""
        fork_server = ForkServer(reference, entry)
        fork_server.launch()
        try:
            return cls(load_agent(reference), fork_server, store_url, sandbox)
        except BaseException:
            fork_server.close()
            raise

    async def start(self) -> None:
        """Wait until the models and every processor can run, and from then on follow deploys."""
        for model in self.models:
            await model.start()
        await asyncio.gather(*(model.load() for model in self.models))
        await self.ready()
        await self.rollout.refresh()
        if self.store.url and not self._upkeep:
            self._upkeep.start(self.rollout.follow())
            self._upkeep.start(self._keep_expiring())
            self._upkeep.start(keep_calls_live(self.store, posts=bool(self.agent.webhook)))
            if webhook := as_webhook(self.agent.webhook):
                self._webhooks = WebhookSender(self.agent, webhook, self.models, self.store)
                self._webhooks.start()

    async def ready(self) -> None:
        """Wait until workers can be had, and the agent has the tools of its MCP servers."""
        await self.fork_server.ready()
        if self.agent.mcp_servers and not self._has_mcp_tools:
            await add_mcp_tools(self.agent, self._list_tools)
            self._has_mcp_tools = True

    async def _list_tools(self, server: int) -> Any:
        jobs, job = self._jobs_for(VOICE, Party()), Job("tool list", self.agent.mcp_servers[server].name, None)
        try:
            return await jobs.run(job, LIST_WITHIN_S, server=server)
        finally:
            await jobs.pool.close()

    async def _keep_expiring(self) -> None:
        while True:
            await asyncio.sleep(0.02 if await self.expire() else EXPIRE_EVERY_S)

    async def expire(self) -> bool:
        """True if there is more to delete."""
        try:
            return await self.store.run(lambda tables: tables.expire(self.agent.retention_days))
        except StoreError as error:
            log.error("cannot delete old turns: %s", error)
            return False

    async def aclose(self) -> None:
        await self._upkeep.cancel()
        await self.closing.cancel()  # first, since a session hands its workers back as it closes
        await self.rollout.aclose()
        if self._webhooks:
            await self._webhooks.aclose()
            self._webhooks = None
        await self.close_models()
        self.close()

    async def close_models(self) -> None:
        for model in self.models:
            await model.close()

    def close(self) -> None:
        self.rollout.close()
        for store in {self.store, self._live}:
            store.close()

    def forget_users(self) -> None:
        self._turn_times = _Latest[deque[float]](lambda: deque(maxlen=RECENT_TURNS))
        self._tool_runs = _Latest(ToolRuns)

    def session(self, channel: str, party: Party | None = None) -> Session:
        """Begin a conversation. Whoever does must close it."""
        party = party or Party()
        self._expect_request()
        jobs = self._jobs_for(channel, party)
        # On text, each turn has a session of its own, and trying again after an apology is the next one.
        goes_on = party.user_id and channel != VOICE
        runs = self._tool_runs.of((party.user_id, channel, party.thread)) if goes_on else ToolRuns()
        return Session(self.agent, self.models, jobs, runs, lambda: self.rollout.chain, self._ended)

    def record_unanswered(self, party: Party, outcome: str, started_at: float, transport: str) -> None:
        """An outbound call that never had a session. It is listed and posted like any other."""
        record = Record(self.agent, self.store, party, VOICE, Languages(self.agent))
        record.started_at, record.outcome, record.details["transport"] = started_at, outcome, transport
        record.end(outcome.replace("_", " "), time.time())

    def _jobs_for(self, channel: str, party: Party) -> JobRunner:
        turn_times = self._turn_times.of(party.identity)
        return JobRunner(self.new_pool(party), self.store, channel, party, turn_times, Languages(self.agent))

    def new_pool(self, party: Party) -> WorkerPool:
        return WorkerPool(self.rollout.fork_server_for, party.call_id, self.store.serve)

    def _expect_request(self) -> None:
        for model in self.models:
            model.expect_request()

    def _ended(self, turn: TurnReport) -> None:
        self._expect_request()
        for observe in self.observers:
            observe(turn)


class _Latest(Generic[T]):
    """A value for each of the users who were here most recently."""

    def __init__(self, new: Callable[[], T]) -> None:
        self._new, self._values = new, OrderedDict[Hashable, T]()

    def of(self, key: Hashable) -> T:
        value = self._values[key] = self._values.pop(key) if key in self._values else self._new()
        if len(self._values) > REMEMBERED_USERS:
            self._values.popitem(last=False)
        return value
