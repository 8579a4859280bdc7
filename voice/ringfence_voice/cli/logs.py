"""`ringfence logs`."""

import argparse
import asyncio
import json
import sys
import textwrap
from collections import deque
from datetime import datetime
from typing import Any

from ringfence import RingfenceError

from ..common.moments import parse_moment
from . import finish_loading
from .live_store import find, live_store, where

MAX_LIMIT = 100_000
FOLLOW_EVERY_S = 0.25
LOOK_BACK = 8  # polls: one server's rows can become visible after another's later ones


async def run(args: argparse.Namespace) -> int:
    if not 0 < args.limit <= MAX_LIMIT:
        raise RingfenceError(f"--limit must be from 1 to {MAX_LIMIT}.")
    wanted = {key: getattr(args, key) for key in ("name", "verdict", "call_id", "user_id", "channel")}
    wanted |= {"kind": args.type, "since": parse_moment("--since", args.since)}
    with live_store(args, create=args.follow) as (tables, written):
        floors = deque([tables.turns.last_step()], LOOK_BACK)
        steps = tables.turns.steps(args.limit, **wanted)
        if not steps and args.name and str(args.type).endswith("processor"):
            find(written + [processor for processor, _ in tables.versions.pushed(args.type)], args.type, args.name)
        if not (steps or args.follow):
            print(f"Nothing like that has been logged in {where(args)}.", file=sys.stderr)
        finish_loading()
        shown: set[int] = set()
        while True:
            for step in steps:
                if step["id"] not in shown:
                    print(json.dumps(step) if args.json else _describe(step), file=args.output, flush=True)
            if not args.follow:
                return 0
            shown = {step["id"] for step in steps}
            await asyncio.sleep(FOLLOW_EVERY_S)
            floors.append(tables.turns.last_step())
            steps = tables.turns.steps(MAX_LIMIT, after=floors[0], **wanted)


def _describe(step: dict[str, Any]) -> str:
    version = f" ({step['version'] or 'as written'})" if step["kind"].endswith("processor") else ""
    line = (
        f"{datetime.fromtimestamp(step['at']):%Y-%m-%d %H:%M:%S} {step['channel']} {step['call_id']} "
        f"{step['kind']} {step['name']}{version} {step['verdict']} in {step['duration']:.1f} ms"
    )
    return f"{line}\n{textwrap.indent(step['error'], '    ')}" if step["error"] else line
