"""The ways to break a processor or a model, and the fork server that can apply them.

A server starts a different fork server, which has no code to act on a job's "fault".
"""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Callable
from typing import Any

from ringfence import Proceed, Rewrite
from ringfence.api.agent import AgentConfig
from ringfence.api.scope import Scope
from ringfence.workers import fork_server_main, jobs
from ringfence.workers.wire import Message

STALL_S = 3600


def _raise() -> None:
    raise RuntimeError("sabotaged by a test")


async def _hang() -> None:
    await asyncio.Event().wait()


async def _swallow() -> dict[str, str]:
    with contextlib.suppress(asyncio.CancelledError):
        await asyncio.sleep(STALL_S)
    return {"action": "proceed"}


FAULTS: dict[str, Callable[[], Any]] = {
    "raise": _raise,
    "hang": _hang,
    "sleep": lambda: time.sleep(STALL_S),
    "spin": lambda: re.match(r"(a+)+$", "a" * 64 + "!"),
    "swallow": _swallow,
    "die": lambda: os._exit(1),
    "nonsense": lambda: {"action": "allow"},
}
BYPASS = "bypass"  # no fault: the processor changes nothing and passes the turn on
STALLS = ("hang", "sleep", "spin", "swallow")


def break_model(fault: str, seconds: float) -> Any:
    """A model runs in the test's own process, so its stalls end soon after `seconds`, and it dies by SystemExit."""
    until = time.monotonic() + seconds
    if fault == "die":
        raise SystemExit(1)
    if fault not in ("sleep", "spin"):
        return FAULTS[fault]()
    while time.monotonic() < until:
        time.sleep(0.01 if fault == "sleep" else 0)
    return "This came too late."


def _prepare(agent: AgentConfig, job: Message, scope: Scope) -> jobs.Prepared:
    handler, check = jobs.prepare(agent, job, scope)
    if job.get("fault") == BYPASS:
        return (Proceed if job["kind"] == "preprocessor" else lambda: Rewrite("")), check
    return FAULTS[job["fault"]] if "fault" in job else handler, check


def main() -> None:
    fork_server_main.main(_prepare)
