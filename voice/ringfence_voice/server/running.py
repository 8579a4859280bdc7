"""Running a plan: as a server that stops on a signal, or as the supervisor of several."""

import gc
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import TYPE_CHECKING, TextIO

from ..common.settings import flag
from ..stt.vosk.host import Host
from ..transports.protocol import Transport
from .listeners import Listeners, listen
from .load_table import LoadTable
from .plan import Plan
from .process_link import Assignment
from .stopping import Stop, exit_status, exiting_before_long, on_stop_signals
from .transports import load_transports

if TYPE_CHECKING:
    from .serving import Server


async def run_plan(plan: Plan, output: TextIO, is_command: bool = False) -> int:
    """The exit status. The banner goes to `output`."""
    transports = load_transports(plan.settings)

    def announce(banner: str) -> None:
        gc.freeze()  # a full collection over all the libraries would be an audible gap
        if is_command:
            gc.enable()
        if assignment:
            assignment.link.send(banner.encode())
        else:
            print(banner, file=output, flush=True)

    if assignment := Assignment.of_this_process():
        Host.shared = assignment.vosk_host
        return await _serve(plan, transports, assignment.listeners, announce, is_command, assignment)
    with listen(plan.settings, transports) as listeners:
        if plan.settings.workers == 1:
            return await _serve(plan, transports, listeners, announce, is_command)
        return await _supervise(plan, transports, listeners, announce)


@asynccontextmanager
async def open_server(
    plan: Plan, transports: list[Transport], listeners: Listeners, load_table: LoadTable
) -> AsyncIterator["Server"]:
    """The server is the caller's to close, while the ports still take the answers to its goodbyes."""
    from .agents import open_agents

    async with AsyncExitStack() as stack:
        routing = await stack.enter_async_context(open_agents(plan))
        from .serving import build_server

        if url := plan.settings.otlp_url:
            from .tracing import tracing

            for runtime in (engine.parts.runtime for engine in routing.engines):
                runtime.observers.append(stack.enter_context(tracing(url, runtime.agent.name)))
        yield build_server(routing, plan.settings, transports, listeners, load_table, plan.is_demo)


async def _serve(
    plan: Plan,
    transports: list[Transport],
    listeners: Listeners,
    announce: Callable[[str], None],
    is_command: bool,
    assignment: Assignment | None = None,
) -> int:
    async with AsyncExitStack() as outermost, AsyncExitStack() as stack:
        load_table = assignment.load_table if assignment else LoadTable()
        server = await stack.enter_async_context(open_server(plan, transports, listeners, load_table))
        from .banner import banner

        stop, stores = Stop(server.drain), [runtime.store for runtime in server.context.runtimes]
        if assignment:
            stack.enter_context(assignment.dispatching(server, stop.now))
        else:
            await stack.enter_async_context(listeners.dispatching(server))
        # A program that called `serve` goes on afterwards, and so is ended only if the server cannot close.
        stack.callback(outermost.enter_context, exiting_before_long(stores, unless_closed=not is_command))
        stack.push_async_callback(server.aclose)
        announce(banner(server.context))
        await stop.wait()
    return exit_status(stores)


async def _supervise(
    plan: Plan, transports: list[Transport], listeners: Listeners, announce: Callable[[str], None]
) -> int:
    from .supervisor import Supervisor

    async with aclosing(Supervisor(plan.settings, transports, listeners, *_as_command(plan))) as supervisor:
        on_stop_signals(supervisor.signal)
        announce(await supervisor.start())
        async with listeners.dispatching(supervisor):
            await supervisor.wait()
    return supervisor.exit_status


def _as_command(plan: Plan) -> tuple[list[str], dict[str, str]]:
    """The arguments and variables of a server process. Secrets are variables, which the process list does not show."""
    from .agents import importable_name

    agents = [f"{key}=" * bool(key) + importable_name(source) for key, source in plan.entries]
    arguments = ["demo"] if plan.is_demo else ["serve", *agents]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    given = {name: str(value) for name, value in plan.flags.items() if value is not None}
    for settings in (type(plan.settings), type(plan.speech)):
        for name in given.keys() & settings.model_fields.keys():
            if settings.model_fields[name].repr:
                arguments.append(f"{flag(name)}={given[name]}")
            else:
                variables[settings.variable(name)] = given[name]
    variables |= {f"RINGFENCE_{name.upper()}": given[name] for name in ("store", "log_level") if given.get(name)}
    return arguments, variables
