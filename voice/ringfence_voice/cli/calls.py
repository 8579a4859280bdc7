"""`ringfence calls`."""

import argparse
import json
import os
import sys
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from ringfence import RingfenceError
from ringfence.store.call_reader import MAX_CALLS, CallFilter, CallReader, joined, latest_first
from ringfence.store.database import Database

from ..common.moments import parse_moment
from .live_store import existing_store_url, live_store, where

Row = dict[str, Any]
FACTS = "agent direction caller called user_id transport language outcome reason transferred_to handed_from handed_to"


async def run(args: argparse.Namespace) -> int:
    if (args.action == "show") != bool(args.id):
        raise RingfenceError("To see one call, run: ringfence calls show ID")
    with ExitStack() as opened:
        readers = list(_readers(args, opened))
        if args.id:
            if not (parts := [part for reader in readers for part in reader.read(args.id)]):
                raise RingfenceError(f"There is no call {args.id!r}. `ringfence calls` lists them.")
            lines = [json.dumps(joined(parts))] if args.json else list(_describe(joined(parts)))
        else:
            wanted = _filter(args)
            calls = latest_first([call for reader in readers for call in reader.find(wanted, args.limit)], args.limit)
            if not calls:
                print("No such call is on record.", file=sys.stderr)
            lines = list(map(json.dumps if args.json else _in_one_line, calls))
    for line in lines:  # A caller's words must not steer the terminal.
        print("".join(each if each.isprintable() or each == "\n" else " " for each in line), file=args.output)
    return 0


def _readers(args: argparse.Namespace, opened: ExitStack) -> Iterator[CallReader]:
    if args.agent:
        yield opened.enter_context(live_store(args))[0].call_reader
        return
    is_named = args.store or os.environ.get("RINGFENCE_STORE")
    urls = [existing_store_url(args)] if is_named else sorted(map(str, Path(".ringfence").glob("*.db")))
    if not any(urls):
        raise RingfenceError(
            f"There is no store {f'at {where(args)}' if is_named else 'here'}. Give --agent or --store."
        )
    for url in filter(None, urls):
        database = opened.enter_context(closing(Database(url)))
        yield from (CallReader(database, agent) for agent in CallReader(database, "").agents())


def _filter(args: argparse.Namespace) -> CallFilter:
    if not 0 < args.limit <= MAX_CALLS:
        raise RingfenceError(f"--limit must be from 1 to {MAX_CALLS}. For earlier calls, give --until.")
    given = {name: getattr(args, name) for name in CallFilter.__annotations__}
    given |= {name: parse_moment(f"--{name}", given[name]) for name in ("since", "until")}
    return CallFilter(**given)


def _in_one_line(call: Row) -> str:
    length = "live" if call["ended_at"] is None else f"{call['duration']:.0f} s"
    totals = {"turn(s)": call["turn_count"], "blocked": call["blocks"], "failed": call["failures"]}
    notes = [length, *(f"{count} {name}" for name, count in totals.items() if count), call["reason"]]
    return (
        f"{datetime.fromtimestamp(call['started_at']):%Y-%m-%d %H:%M:%S} {call['id']} {call['agent']} "
        f"{call['caller'] or '-'} > {call['called'] or '-'} {call['outcome']}: {', '.join(filter(None, notes))}"
    )


def _describe(call: Row) -> Iterator[str]:
    for part in (call, *call["later_parts"]):
        yield _in_one_line(part)
        for name in (*FACTS.split(), "recording", "summary", "fields"):
            if part[name]:
                yield f"  {name.replace('_', ' ')}: {part[name]}"
        if post := part["webhook"]:
            state = "delivered" if post["delivered_at"] else "given up" if post["due_at"] is None else "pending"
            why = f": {post['error']}" if post["error"] else ""
            yield f"  webhook: {state}, after {post['attempts']} attempt(s){why}"
        yield ""
        for entry in part["timeline"]:
            first, *rest = _entry(entry)
            yield f"{entry['at'] - part['started_at']:7.1f} s  {first}"
            yield from (textwrap.indent(line, " " * 11) for line in rest)


def _entry(entry: Row) -> Iterator[str]:
    if entry["type"] == "hook":
        yield from _step(entry | {"kind": "hook", "version": None})
        return
    if entry["type"] == "note":
        yield entry["text"]
        return
    if entry["type"] == "turn":
        yield f"caller: {entry['user'] or ('(went on speaking)' if entry['superseded'] else '(not kept)')}"
        for step in entry["steps"]:
            yield from (textwrap.indent(line, "  ") for line in _step(step))
        if entry["outcome"] != "answered" and not entry["superseded"]:
            yield f"({entry['outcome']})"
    if entry["assistant"]:
        yield f"agent: {entry['assistant']}"


def _step(step: Row) -> Iterator[str]:
    version = f" ({step['version']})" if step["version"] else ""
    yield f"{step['kind']} {step['name']}{version} {step['verdict']} in {step['duration']:.1f} ms"
    if step["error"]:
        yield textwrap.indent(step["error"], "    ")
