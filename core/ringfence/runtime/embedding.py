"""Using an agent, or its store, from a program of your own."""

import asyncio
import atexit
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ..api.agent import AgentConfig
from ..api.messages import ChatMessage
from ..api.reply import Reply
from ..api.scope import Scope, inside
from ..common.errors import StoreError
from ..loading.importing import load_agent, reference_to
from ..store import Store
from ..store.location import locate_store
from ..turns.views import for_text_client
from ..workers.embedded_fork_server import EmbeddedForkServer
from .rollout import POLL_S
from .runtime import EXPIRE_EVERY_S, Runtime
from .text import conversation, text_messages, text_party

log = logging.getLogger("ringfence")
KEPT_AGENTS = 16


class _Embedded:
    """The program's event loop may come and go, so upkeep is done as turns arrive."""

    def __init__(self, agent: AgentConfig) -> None:
        fork_server = EmbeddedForkServer(agent)
        fork_server.launch()
        self.runtime = Runtime(agent, fork_server, _store_of(agent))
        self.busy = 0
        self._refreshed_at = self._expired_at = 0.0

    async def close(self) -> None:
        self.runtime.close()
        await self.runtime.close_models()

    async def catch_up(self) -> None:
        for model in self.runtime.models:
            await model.start()
        if self.runtime.agent.mcp_servers:
            await self.runtime.ready()
        if time.time() - self._refreshed_at > POLL_S:
            try:
                await self.runtime.rollout.refresh()
            except StoreError as error:
                if not self._refreshed_at:  # with no chain known, a deployed guard might be left out
                    raise
                log.error("cannot follow deploys: %s", error)
            self._refreshed_at = time.time()
        if time.time() - self._expired_at > EXPIRE_EVERY_S and not await self.runtime.expire():
            self._expired_at = time.time()


_embedded: dict[tuple[AgentConfig, int], _Embedded] = {}


async def invoke(
    agent: AgentConfig,
    message: str | Sequence[ChatMessage | dict[str, str]],
    user_id: str | None,
    channel: str,
    thread: str,
) -> Reply:
    messages, party = text_messages(message), text_party(user_id, channel, thread)
    key = (agent, threading.get_ident())
    _embedded[key] = embedded = _embedded.pop(key, None) or _Embedded(agent)
    embedded.busy += 1
    for old in [each for each in list(_embedded) if each[1] == key[1]][:-KEPT_AGENTS]:
        if old in _embedded and not _embedded[old].busy:
            await _embedded.pop(old).close()
    try:
        await embedded.catch_up()
        async with conversation(embedded.runtime, party, channel) as session:
            reply = for_text_client(await session.take(messages))
            await session.close()  # the loop may end with this turn
        return reply
    finally:
        embedded.busy -= 1


@atexit.register
def _close_all() -> None:
    while _embedded:
        asyncio.run(_embedded.popitem()[1].close())


def _store_of(agent: AgentConfig) -> str:
    return locate_store(reference_to(agent))


@contextmanager
def using_store(agent: AgentConfig | str | Path | None) -> Iterator[None]:
    if agent is None:
        store = Store(None, "sandbox")
    elif isinstance(agent, AgentConfig):
        store = Store(_store_of(agent), agent.name)
    else:
        store = Store(locate_store(str(agent)), load_agent(str(agent)).name)
    with closing(store), inside(Scope(store.ask)):
        yield
