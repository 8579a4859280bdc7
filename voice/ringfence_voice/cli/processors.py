"""`ringfence preprocessors` and `ringfence postprocessors`."""

import argparse
import json
from datetime import datetime
from typing import Any

from ringfence import RingfenceError
from ringfence.versions.processor_chain import ProcessorChain, ProcessorInfo, compose

from .live_store import find, live_store, where


async def run(args: argparse.Namespace) -> int:
    reads = args.action in ("list", "versions")
    if not (reads or args.name):
        raise RingfenceError(f"Say which to {args.action}, with --{args.kind}-name.")
    with live_store(args, create=not reads) as (tables, written):
        versions, pushed = tables.versions, tables.versions.pushed(args.kind)
        if args.name:
            find(written + [processor for processor, _ in pushed], args.kind, args.name)
        if args.action == "undeploy":
            versions.undeploy(args.kind, args.name)
        elif not reads:
            versions.set_active(args.kind, args.name, args.action == "activate")
        chain = compose(written, versions.deployed())
    if args.action == "versions":
        rows = [_version(processor, at, chain) for processor, at in pushed]
    else:
        processors = [*chain.active, *chain.deactivated, *(processor for processor, _ in reversed(pushed))]
        first = {processor.name: processor for processor in reversed(processors) if processor.kind == args.kind}
        rows = [_standing(processor, chain) for processor in processors if first.get(processor.name) is processor]
    rows = [row for row in rows if args.name in (None, row["name"])]
    if args.json:
        args.output.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        nothing = f"No {args.kind}s." if args.action == "list" else f"No versions in {where(args)}."
        print(_table(rows) if rows else nothing, file=args.output)
    return 0


def _standing(processor: ProcessorInfo, chain: ProcessorChain) -> dict[str, Any]:
    status = (
        "active" if processor in chain.active else "deactivated" if processor in chain.deactivated else "not deployed"
    )
    named = {"name": processor.name, "status": status, "version": processor.version}
    return named | {"priority": processor.priority, "description": processor.description}


def _version(processor: ProcessorInfo, at: float, chain: ProcessorChain) -> dict[str, Any]:
    when = datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")
    deployed = processor in chain.active + chain.deactivated
    return {"name": processor.name, "version": processor.version, "deployed": deployed, "pushed": when}


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "as written" if value is None else str(value).partition("\n")[0]

    cells = [[key.upper() for key in rows[0]], *(list(map(cell, row.values())) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
