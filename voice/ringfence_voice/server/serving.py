"""One serving process: its transports, and how it stops."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from ringfence.common.tasks import Tasks, wait_until

from ..audio.frame_clock import FrameClock
from ..call.engine import Engine
from ..transports.audiosocket.transport import AudioSocket
from ..transports.carriers.twilio_outbound import dial_by_twilio
from ..transports.tickets import Tickets
from .access import Access
from .admission import Admission
from .app import create_app
from .capacity import Capacity
from .context import Site
from .http import HttpServer
from .listeners import AUDIOSOCKET, HTTP, SIP, Listeners
from .load_table import LoadTable
from .metrics import Metrics
from .settings import ServerSettings

if TYPE_CHECKING:
    from ..transports.sip.user_agent import UserAgent

log = logging.getLogger("ringfence")
MAX_PHONE_CONNECTIONS = 2000
GOODBYE_WITHIN_S = 8.0
LAST_REQUESTS_S = 1.0  # a carrier or a dialplan asks what to do once its stream has closed


class Server:
    def __init__(
        self, engine: Engine, settings: ServerSettings, listeners: Listeners, load_table: LoadTable, is_demo: bool
    ) -> None:
        self.site = site = _site(engine, settings, listeners.ports[HTTP], load_table, is_demo)
        self._connections, self._registering = Tasks(), Tasks()
        self._sip: UserAgent | None = None
        app, frame_clock = create_app(site), FrameClock()
        self._http = HttpServer(app, settings.line_timeout)
        self._takers: dict[str, Callable[[socket.socket], Awaitable[None]]] = {HTTP: self._http.take}
        if settings.twilio_auth_token and settings.twilio_account_sid:
            site.diallers["twilio"] = partial(dial_by_twilio, site)
        if AUDIOSOCKET in listeners.ports:
            audiosocket = AudioSocket(site, frame_clock)
            app.include_router(audiosocket.routes())
            self._takers[AUDIOSOCKET] = audiosocket.serve
        if listeners.sip_udp:
            from ..transports.sip import user_agent  # needs the sip extra

            self._sip = user_agent.UserAgent(site, listeners.sip_udp, frame_clock, load_table.index)
            self._takers[SIP] = self._sip.network.serve
            if self._sip.account:
                site.diallers["sip"] = self._sip.dial
                self._registering.start(self._sip.account.keep())
        site.tasks.start(site.admission.keep_watch())
        self._running = asyncio.create_task(self._http.serve([]))

    def take_connection(self, kind: str, connection: socket.socket) -> None:
        async def take() -> None:
            with contextlib.suppress(OSError):
                await self._takers[kind](connection)

        if kind != HTTP and len(self._connections) >= MAX_PHONE_CONNECTIONS:
            connection.close()
        else:
            self._connections.start(take())

    def take_datagram(self, data: bytes, source: tuple[str, int]) -> None:
        if self._sip:
            self._sip.network.receive_datagram(data, source)

    async def drain(self) -> None:
        """Take no new calls, let the others finish until the deadline, and say goodbye to the rest."""
        site, admission = self.site, self.site.admission
        admission.draining, had_calls = True, not admission.is_idle
        log.info("stopping, once %d call(s) end or %g s pass", len(admission.slots), site.settings.drain_seconds)
        await self._unregister()
        await wait_until(
            lambda: admission.is_idle and not site.runtime.text_sessions,
            site.settings.drain_seconds,
        )
        for call in site.engine.calls:
            call.dismiss()
        await wait_until(lambda: all(call.ended for call in site.engine.calls), GOODBYE_WITHIN_S)
        await asyncio.sleep(LAST_REQUESTS_S * had_calls)

    async def _unregister(self) -> None:
        await self._registering.cancel()
        if self._sip and self._sip.account:
            await self._sip.account.leave()

    async def aclose(self) -> None:
        self.site.admission.draining = self._http.should_exit = True
        hanging_up = asyncio.create_task(self.site.engine.hang_up_all())
        await self._unregister()
        if self._sip:
            await self._sip.aclose()
        await hanging_up
        await self._running
        await self._connections.cancel()
        await self.site.tasks.cancel()


def _site(engine: Engine, settings: ServerSettings, port: int, load_table: LoadTable, is_demo: bool) -> Site:
    parts, metrics = engine.parts, Metrics()
    admission = Admission(settings, Capacity(parts.recognizer, parts.voice.synthesizer, load_table.workers), load_table)
    admission.on_refusal = metrics.refused
    parts.runtime.observers.append(metrics.observe)
    parts.watchers.append(metrics.watch)
    metrics.expect(parts.runtime.rollout.chain)
    access = Access(settings, Tickets(parts.runtime.store, "call"))
    return Site(engine, settings, settings.local_url(port), access, admission, metrics, is_demo)
