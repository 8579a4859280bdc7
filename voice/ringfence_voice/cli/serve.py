"""`ringfence serve` and `ringfence demo`."""

import argparse
import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, aclosing

from ..call.settings import SpeechSettings
from ..server.listeners import Listeners, listen
from ..server.load_table import LoadTable
from ..server.logs import server_log
from ..server.process_link import Assignment
from ..server.settings import ServerSettings
from ..server.transports import load_transports
from ..transports.protocol import Transport
from . import finish_loading
from .live_store import store_url

EXIT_WITHIN_S = 8.0


async def run(args: argparse.Namespace) -> int:
    settings, speech = ServerSettings.read(vars(args)), SpeechSettings.read(vars(args))
    with server_log(settings.log_format):
        transports = load_transports(settings)
        if assignment := Assignment.of_this_process():
            await _serve(args, settings, speech, transports, assignment.listeners, assignment)
        else:
            with listen(settings, transports) as listeners:
                if settings.workers == 1:
                    await _serve(args, settings, speech, transports, listeners)
                else:
                    await _supervise(args, settings, transports, listeners)
    return 0


async def _supervise(
    args: argparse.Namespace, settings: ServerSettings, transports: list[Transport], listeners: Listeners
) -> None:
    from ..server.supervisor import Supervisor

    async with aclosing(Supervisor(settings, transports, listeners, args.arguments)) as supervisor:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, supervisor.signal, number)
        print(await supervisor.start(), file=args.output, flush=True)
        finish_loading()
        async with listeners.dispatching(supervisor):
            await supervisor.wait()


async def _serve(
    args: argparse.Namespace,
    settings: ServerSettings,
    speech: SpeechSettings,
    transports: list[Transport],
    listeners: Listeners,
    assignment: Assignment | None = None,
) -> None:
    from ..call.engine import open_engine

    def meanwhile() -> None:
        from ..server import serving  # noqa: F401

    async with AsyncExitStack() as stack:
        opening = open_engine(args.agent, speech, store_url(args), allow_dial=settings.allow_dial, meanwhile=meanwhile)
        engine = await stack.enter_async_context(opening)
        from ..server.banner import banner
        from ..server.serving import build_server

        if settings.otlp_url:
            from ..server.tracing import tracing

            runtime = engine.parts.runtime
            runtime.observers.append(stack.enter_context(tracing(settings.otlp_url, runtime.agent.name)))
        load_table = assignment.load_table if assignment else LoadTable()
        server = build_server(engine, settings, transports, listeners, load_table, args.is_demo)
        stop = _Stop(server.drain)
        if assignment:
            stack.enter_context(assignment.dispatching(server, stop.now))
        else:
            await stack.enter_async_context(listeners.dispatching(server))
        stack.callback(_exit_before_long)
        stack.push_async_callback(server.aclose)  # while the ports still take the answers to its goodbyes
        finish_loading()
        text = banner(server.context)
        if assignment:
            assignment.link.send(text.encode())
        else:
            print(text, file=args.output, flush=True)
        await stop.wait()


def _exit_before_long() -> None:
    """Once the calls are over. A thread that is stuck in a speech engine or the database would keep us alive."""
    last_resort = threading.Timer(EXIT_WITHIN_S, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


class _Stop:
    """SIGTERM drains. SIGINT, or a second SIGTERM, stops at once."""

    def __init__(self, drain: Callable[[], Coroutine[None, None, None]]) -> None:
        self._drain = drain
        self._draining: asyncio.Task[None] | None = None
        self._due = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self.now)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._gently)

    def now(self, *_: object) -> None:
        self._due.set()

    def _gently(self) -> None:
        if self._draining:
            self.now()
        else:
            self._draining = asyncio.create_task(self._drain())
            self._draining.add_done_callback(self.now)

    async def wait(self) -> None:
        await self._due.wait()
        if self._draining:
            self._draining.cancel()
