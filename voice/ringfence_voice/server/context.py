"""What the server's routes share, and each transport's view of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import APIRouter, FastAPI

from ringfence.api.agent import AgentConfig
from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.runtime.runtime import Runtime

from ..audio.frame_clock import FrameClock
from ..call.active_call import ActiveCall
from ..call.engine import Engine
from ..call.line import Line
from ..common.addresses import http_url
from ..transports.protocol import Busy, CallSlot, Credentials, NotPlaced, Transport
from ..transports.tickets import Tickets
from .access import Access
from .admission import Admission
from .listeners import HTTP, Listeners
from .metrics import Metrics
from .outcomes import Outcomes
from .process_link import SHARED_FOLDER
from .routing import Routing, arrival
from .settings import ServerSettings


@dataclass
class ServerContext:
    """`engine`, `runtime` and `url` are those of the request that is being served, so routes must not keep them."""

    routing: Routing
    settings: ServerSettings
    transports: list[Transport]
    listeners: Listeners
    access: Access
    admission: Admission
    metrics: Metrics
    process_index: int
    is_demo: bool
    tasks: Tasks = field(default_factory=Tasks)
    frame_clock: FrameClock = field(default_factory=FrameClock)

    @property
    def engine(self) -> Engine:
        return arrival.get().engine or self.routing.first

    @property
    def runtime(self) -> Runtime:
        return self.engine.parts.runtime

    @property
    def runtimes(self) -> list[Runtime]:
        return [engine.parts.runtime for engine in self.routing.engines]

    @property
    def calls(self) -> list[ActiveCall]:
        return [call for engine in self.routing.engines for call in engine.calls]

    @property
    def text_sessions(self) -> int:
        return sum(runtime.text_sessions for runtime in self.runtimes)

    @property
    def url(self) -> str:
        """From the settings and never from a request, whose Host a proxy or an attacker may have changed."""
        arrived, base = arrival.get(), self.settings.public_url.rstrip("/")
        if not base and HTTP in self.listeners.ports:
            base = self.settings.local_url(self.listeners.ports[HTTP])
        elif not base:  # the port is another application's, and may be a Unix socket
            host, port = arrived.address or ("", None)
            base = http_url(host, port) if port else "http://localhost"
        return base + ("" if urlsplit(base).path else arrived.mount) + arrived.path

    @property
    def knows_url(self) -> bool:
        """A mounted server learns its prefix only from a request."""
        return bool(HTTP in self.listeners.ports or arrival.get().address or urlsplit(self.settings.public_url).path)

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.routing.first.parts.runtime.store)


class ContextForTransport:
    """The server's side of `TransportContext`."""

    def __init__(self, server: ServerContext, app: FastAPI, transport: Transport) -> None:
        self.tasks, self.frame_clock = server.tasks, server.frame_clock
        self.process_index, self.is_demo = server.process_index, server.is_demo
        self.access: Credentials = server.access
        self.udp = server.listeners.udp.get(transport.name)
        self.port, self.processes = server.listeners.ports.get(transport.name), server.settings.workers
        folder = os.environ.get(SHARED_FOLDER)
        self.shared_folder = Path(folder) if folder and self.processes > 1 else None
        self._server, self._admission, self._app, self._transport = server, server.admission, app, transport

    @property
    def url(self) -> str:
        return self._server.url

    @property
    def agent(self) -> AgentConfig:
        return self._server.runtime.agent

    @property
    def draining(self) -> bool:
        return self._admission.draining

    def add_routes(self, routes: APIRouter) -> None:
        self._app.include_router(routes)

    def tickets(self, kind: str = "") -> Tickets:
        return Tickets(self._server.routing.first.parts.runtime.store, f"{self._transport.name} {kind}".strip())

    def reserve_slot(self, reservation: str, address: str | None = None, seconds: float | None = None) -> CallSlot:
        return self._admission.reserve(self._transport, reservation, address, seconds)

    @contextmanager
    def starting_stream(self) -> Iterator[None]:
        if not self._admission.would_take_stream(self._transport):
            raise Busy("draining" if self.draining else "full")
        self._admission.streams_starting += 1
        try:
            yield
        finally:
            self._admission.streams_starting -= 1

    def take_slot(self, address: str | None = None, reservation: str | None = None) -> CallSlot:
        return self._admission.take(self._transport, address, reservation)

    def take_slot_anyway(self, address: str | None = None) -> CallSlot:
        return self._admission.take_anyway(self._transport, address)

    def answer(self, slot: CallSlot, line: Line, party: Party) -> ActiveCall:
        call = self._engine_for(party).answer(line, party)
        call.session.record.details["transport"] = self._transport.name
        call.finished.add_done_callback(lambda _: slot.release())
        self._server.metrics.follow(call, self._transport.name)
        if party.outbound:
            self.tasks.start(self._server.outcomes.follow(call))
        return call

    async def report_unanswered(self, party: Party, why: NotPlaced, placed_at: float) -> None:
        await self._server.outcomes.unanswered(self._server.runtime, party, why, placed_at, self._transport.name)

    def _engine_for(self, party: Party) -> Engine:
        if party.outbound:
            return self._server.engine
        # A connection that was opened to place one call may bring in others, which that request's path is not for.
        at_path = arrival.get().engine if self._transport.port is None else None
        return at_path or self._server.routing.by_number(party.called)
