"""Loading a server's agents, each with its own workers and store, and all with the same speech engines."""

import importlib
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING

from ringfence import RingfenceError
from ringfence.api.agent import AgentConfig
from ringfence.loading.importing import reference_to
from ringfence.loading.reference import Reference, split_reference
from ringfence.runtime.runtime import Runtime
from ringfence.store.location import locate_store
from ringfence.versions.processor_chain import declared
from ringfence.workers.embedded_fork_server import EmbeddedForkServer
from ringfence.workers.fork_server import ForkServer

from ..call.engine import run_engines
from .plan import Plan, Source

if TYPE_CHECKING:
    from .routing import Routing


@asynccontextmanager
async def open_agents(plan: Plan) -> AsyncIterator["Routing"]:
    def meanwhile() -> None:
        importlib.import_module(".serving", __package__)

    async with AsyncExitStack() as stack:
        sources = [source for _, source in plan.entries]
        identities = [_identity_of(source) for source in sources] if len(sources) > 1 else [None]
        runtimes: dict[object, Runtime] = {}
        for identity, source in zip(identities, sources, strict=True):
            if identity not in runtimes:
                runtime = _runtime_of(source, plan.flags.get("store") or "")
                runtimes[identity] = await stack.enter_async_context(aclosing(runtime))
        _check_names([runtime.agent.name for runtime in runtimes.values()])
        _check_folders({each[0].root for each in identities if isinstance(each, tuple)})
        opening = run_engines(list(runtimes.values()), plan.speech, plan.settings.allow_dial, meanwhile)
        engines = dict(zip(runtimes, await stack.enter_async_context(opening), strict=True))
        for runtime in runtimes.values():
            _check_workers(runtime)
        from .routing import Routing

        yield Routing([(key, engines[each]) for (key, _), each in zip(plan.entries, identities, strict=True)])


def _identity_of(source: Source) -> object:
    """`app.py`, `./app.py:agent` and `app:agent` are one agent."""
    if isinstance(source, str):
        return replace(Reference.parse(source), from_root=""), split_reference(source)[1]
    return source


def _runtime_of(source: Source, store: str) -> Runtime:
    if isinstance(source, str):
        return Runtime.load(source, locate_store(source, store))
    reference = reference_to(source)
    url = locate_store(reference, store)
    # A fresh import has none of this program's threads. But a script may do anything when it is run again.
    fork_server = ForkServer(reference) if reference and not _is_in_script(reference) else EmbeddedForkServer(source)
    fork_server.launch()
    return Runtime(source, fork_server, url)


def _is_in_script(reference: str) -> bool:
    script = getattr(sys.modules["__main__"], "__file__", None)
    return bool(script and Reference.parse(reference).file == Path(script).resolve())


def importable_name(source: Source) -> str:
    """For server processes, which each begin afresh."""
    if reference := reference_to(source) if isinstance(source, AgentConfig) else source:
        return reference
    raise RingfenceError(
        "With several workers, each server process imports the agent, so it must be a variable at the top level of a "
        "module."
    )


def _check_names(names: list[str]) -> None:
    if shared := [name for name in names if names.count(name) > 1]:
        raise RingfenceError(f"Two agents are named {shared[0]!r}. Give each its own, as Agent(name=...).")


def _check_folders(folders: Collection[Path]) -> None:
    """This process has one module of each name, so the second agent would be built from the first one's."""
    for first, second in permutations(folders, 2):
        for name, module in list(sys.modules.items()):
            forms = (f"{name}.py", f"{name}/__init__.py")
            is_in_first = getattr(module, "__dict__", {}).get("__file__") in [str(first / each) for each in forms]
            if is_in_first and any((second / each).is_file() for each in forms):
                raise RingfenceError(f"{first} and {second} each have a module named {name!r}. Rename one of them.")


def _check_workers(runtime: Runtime) -> None:
    """A processor that only one side knew of would fail every turn, or never run."""
    ours = [[each.kind, each.name] for each in declared(runtime.agent)]
    if sorted(ours) != sorted(runtime.fork_server.processors):
        raise RingfenceError(
            f"The agent {runtime.agent.name!r} has other processors when a worker process imports it. "
            "Give it all of them where it is made."
        )
