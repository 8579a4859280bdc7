"""One server process: its transports, and how it stops."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import Coroutine, Iterable
from typing import Any

from ringfence.common.tasks import Tasks, wait_until

from ..call.engine import Engine
from ..common.cores import processor_share
from ..transports.protocol import Transport
from .access import Access
from .admission import Admission
from .app import UNDOCUMENTED_PATHS, create_app
from .call_cost import estimated_cost
from .capacity import Capacity
from .context import ContextForTransport, ServerContext
from .http import HttpServer
from .listeners import HTTP, Listeners
from .load_table import LoadTable
from .measuring import keep_measuring
from .metrics import Metrics
from .routing import Routing, StripPrefixes
from .settings import ServerSettings

log = logging.getLogger("ringfence")
MAX_TRANSPORT_CONNECTIONS = 2000
TRANSPORT_STOPS_WITHIN_S = 3.0
GOODBYE_WITHIN_S = 8.0
LAST_REQUESTS_S = 1.0  # a carrier or a dialplan asks what to do once its stream has closed


class Server:
    def __init__(self, context: ServerContext) -> None:
        self.context = context
        self._transports = {each.name: each for each in context.transports}
        self._connections = Tasks()
        self._warned_at = 0.0
        app = create_app(context)
        for transport in context.transports:
            transport.start(ContextForTransport(context, app, transport))
        if any(not path.startswith("/agents/") for path in context.routing.paths):
            context.routing.check_paths([*app.openapi()["paths"], *UNDOCUMENTED_PATHS])
        self.app = StripPrefixes(app, context.routing)
        self._http = HttpServer(self.app, context.settings.line_timeout)
        context.tasks.start(context.admission.publish_load())
        self._running = Tasks()
        if HTTP in context.listeners.ports:  # or else an application has mounted `app`
            self._running.start(self._http.serve([]))

    def take_connection(self, name: str, connection: socket.socket) -> None:
        if name != HTTP and len(self._connections) >= MAX_TRANSPORT_CONNECTIONS:
            connection.close()
        else:
            self._connections.start(self._serve(name, connection))

    async def _serve(self, name: str, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            if name == HTTP:
                await self._http.take(connection)
            elif self._allows(transport := self._transports[name], _peer_of(connection)):
                await transport.serve_connection(connection)
            else:
                connection.close()

    def take_datagram(self, name: str, data: bytes, source: tuple[str, int]) -> None:
        if self._allows(transport := self._transports[name], source[0]):
            transport.receive_datagram(data, source)

    def _allows(self, transport: Transport, address: str) -> bool:
        if transport.checks_peers or self.context.settings.allows_peer(address):
            return True
        if (now := time.monotonic()) - self._warned_at > 10:
            self._warned_at = now
            log.warning("refusing %s from %s, which is not in --allow-peers", transport.title, address)
        return False

    async def drain(self) -> None:
        """Take no new calls, let the others finish until the deadline, and say goodbye to the rest."""
        context, admission = self.context, self.context.admission
        admission.draining, had_calls = True, not admission.is_idle
        log.info("stopping, once %d call(s) end or %g s pass", len(admission.slots), context.settings.drain_seconds)
        await _run_all(each.drain() for each in self._transports.values())
        await wait_until(lambda: admission.is_idle and not context.text_sessions, context.settings.drain_seconds)
        for call in context.calls:
            call.dismiss()
        await wait_until(lambda: all(call.ended for call in context.calls), GOODBYE_WITHIN_S)
        await asyncio.sleep(LAST_REQUESTS_S * had_calls)

    async def aclose(self) -> None:
        self.context.admission.draining = self._http.should_exit = True
        hanging_up = asyncio.gather(*(engine.hang_up_all() for engine in self.context.routing.engines))
        await _run_all(each.drain() for each in self._transports.values())
        await _run_all(each.aclose() for each in self._transports.values())
        await hanging_up
        await self._running.wait()
        await self._connections.cancel()
        await self.context.tasks.cancel()


def _peer_of(connection: socket.socket) -> str:
    try:
        return str(connection.getpeername()[0])
    except OSError:  # it has gone already
        connection.close()
        raise


async def _run_all(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """A transport that fails or hangs must not keep the server from stopping."""
    tasks = Tasks()
    for each in work:
        tasks.start(each)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(tasks.wait(), TRANSPORT_STOPS_WITHIN_S)
    for task in tasks:
        task.cancel()


def build_server(
    agents: Engine | Routing,
    settings: ServerSettings,
    transports: list[Transport],
    listeners: Listeners,
    load_table: LoadTable,
    is_demo: bool = False,
) -> Server:
    routing = agents if isinstance(agents, Routing) else Routing([("", agents)])
    parts, metrics = routing.first.parts, Metrics()
    cost = estimated_cost(parts.recognizer, parts.voice.synthesizer)
    capacity = Capacity(cost, processor_share(), load_table.processes)
    admission = Admission(settings, capacity, load_table)
    admission.on_refusal = metrics.refused
    for engine in routing.engines:
        engine.parts.runtime.observers.append(metrics.observe)
        engine.parts.watchers.append(metrics.watch)
        metrics.expect(engine.parts.runtime.rollout.chain)
    access = Access(settings, routing)
    context = ServerContext(
        routing, settings, transports, listeners, access, admission, metrics, load_table.index, is_demo
    )
    if not settings.max_calls:
        context.tasks.start(keep_measuring(capacity, parts.recognizer, parts.voice.synthesizer, load_table))
    return Server(context)
