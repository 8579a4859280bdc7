"""`ringfence serve` and `ringfence demo`."""

import argparse
from contextlib import AsyncExitStack, aclosing

from ..call.settings import SpeechSettings
from ..server.listeners import Listeners, listen
from ..server.load_table import LoadTable
from ..server.logs import server_log
from ..server.process_link import Assignment
from ..server.settings import ServerSettings
from ..server.stopping import Stop, exit_before_long, exit_status, on_stop_signals
from ..server.transports import load_transports
from ..stt.vosk.host import Host
from ..transports.protocol import Transport
from . import finish_loading
from .live_store import store_url


async def run(args: argparse.Namespace) -> int:
    settings, speech = ServerSettings.read(vars(args)), SpeechSettings.read(vars(args))
    with server_log(settings.log_format):
        transports = load_transports(settings)
        if assignment := Assignment.of_this_process():
            Host.shared = assignment.vosk_host
            return await _serve(args, settings, speech, transports, assignment.listeners, assignment)
        with listen(settings, transports) as listeners:
            if settings.workers == 1:
                return await _serve(args, settings, speech, transports, listeners)
            return await _supervise(args, settings, transports, listeners)


async def _supervise(
    args: argparse.Namespace, settings: ServerSettings, transports: list[Transport], listeners: Listeners
) -> int:
    from ..server.supervisor import Supervisor

    async with aclosing(Supervisor(settings, transports, listeners, args.arguments)) as supervisor:
        on_stop_signals(supervisor.signal)
        print(await supervisor.start(), file=args.output, flush=True)
        finish_loading()
        async with listeners.dispatching(supervisor):
            await supervisor.wait()
    return supervisor.exit_status


async def _serve(
    args: argparse.Namespace,
    settings: ServerSettings,
    speech: SpeechSettings,
    transports: list[Transport],
    listeners: Listeners,
    assignment: Assignment | None = None,
) -> int:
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
        stop = Stop(server.drain)
        if assignment:
            stack.enter_context(assignment.dispatching(server, stop.now))
        else:
            await stack.enter_async_context(listeners.dispatching(server))
        stack.callback(exit_before_long, engine.parts.runtime.store)
        stack.push_async_callback(server.aclose)  # while the ports still take the answers to its goodbyes
        finish_loading()
        text = banner(server.context)
        if assignment:
            assignment.link.send(text.encode())
        else:
            print(text, file=args.output, flush=True)
        await stop.wait()
    return exit_status(engine.parts.runtime.store)
