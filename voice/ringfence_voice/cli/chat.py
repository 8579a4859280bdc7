"""`ringfence chat`."""

import argparse
import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import AsyncIterator
from typing import TextIO

from ringfence import RingfenceError
from ringfence.common.failure import SHOW_MESSAGES
from ringfence.runtime.runtime import Runtime
from ringfence.runtime.text import stream, text_messages, text_party
from ringfence.turns.session import Session

from . import finish_loading
from .live_store import existing_store_url


async def run(args: argparse.Namespace) -> int:
    os.environ[SHOW_MESSAGES] = "true"  # the only words here are the developer's own
    try:
        party = text_party(args.user_id, args.channel, "")
    except ValueError as error:
        raise RingfenceError(f"{error}.") from None
    async with contextlib.aclosing(Runtime.load(args.agent, existing_store_url(args), sandbox=True)) as runtime:
        await runtime.start()
        finish_loading()
        running = ", ".join(map(str, runtime.rollout.chain.active)) or "no processors"
        print(f"A sandbox of {runtime.agent.name!r}, with {running}. Ctrl-D ends it.", file=sys.stderr)
        session, status = runtime.session(args.channel, party), 0
        async for line in _lines(args.message):
            try:
                await _take_turn(session, line, args.output)
            except ValueError as error:
                print(f"ringfence: {error}.", file=sys.stderr)
                status = 1
        await session.close()
    return status


async def _take_turn(session: Session, line: str, output: TextIO) -> None:
    messages, lead = text_messages(line), "agent: "
    # Only a terminal can show words that may yet be replaced.
    async for event, body in stream(session, messages):
        if output.isatty() and event != "done":
            output.write(("\n[replaced with] " if event == "replace" else lead) + body["text"])
            output.flush()
            lead = ""
        elif event == "done":
            print(lead + body["text"] if lead else "", file=output, flush=True)
            ran = list(body["versions"]["preprocessors"])
            if body["type"] == "preprocessor_blocked" and ran:
                print(f"       [blocked by {ran[-1]}]", file=output, flush=True)


async def _lines(given: list[str] | None) -> AsyncIterator[str]:
    if given:
        for line in given:
            yield line
        return
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    def read() -> None:
        line = typed.readline()
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(lines.put_nowait, line)

    # A reader of its own, in a daemon thread, so that Ctrl-C need not wait for Enter.
    typed = open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
    while True:
        print("you:   " * typed.isatty(), end="", file=sys.stderr, flush=True)
        threading.Thread(target=read, daemon=True).start()
        if not (line := await lines.get()):
            return
        if line.strip():
            yield line.strip()
