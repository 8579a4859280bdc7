"""`ringfence push` and `ringfence deploy`."""

import argparse
import re
import sys
from contextlib import ExitStack, aclosing, closing

from ringfence import RingfenceError
from ringfence.loading.importing import load_agent
from ringfence.runtime.rollout import fork_server_of
from ringfence.store import Store
from ringfence.versions.processor_chain import ProcessorInfo, compose, declared
from ringfence.versions.snapshot import take_snapshot
from ringfence.workers.fork_server import ForkServer

from .live_store import find, live_store, store_url, where

LATEST = "latest"


async def push(args: argparse.Namespace) -> int:
    if args.set_version == LATEST or not re.fullmatch(r"\w[\w.+-]{0,63}", args.set_version):
        raise RingfenceError("A version is named with up to 64 letters, digits and ._+- (such as 1.0.0), not latest.")
    agent = load_agent(args.agent)
    processor, snapshot = find(declared(agent), args.kind, args.name), take_snapshot(args.agent, args.include)
    with ExitStack() as cleanup:
        async with aclosing(fork_server_of(snapshot, cleanup)) as fork_server:
            fork_server.launch()
            tables = cleanup.enter_context(closing(Store(store_url(args), agent.name))).open()
            await _check_loads(
                fork_server, processor, "Nothing was pushed. If it reads a file beside it, add --include FILE."
            )
        tables.versions.push(processor, args.set_version, snapshot)
    names = snapshot.files
    files = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
    print(f"Pushed {args.name} {args.set_version} ({files}) to {where(args)}.", file=args.output)
    return 0


async def deploy(args: argparse.Namespace) -> int:
    with live_store(args) as (tables, written), ExitStack() as cleanup:
        pushed = [processor for processor, _ in tables.versions.pushed(args.kind)]
        find(written + pushed, args.kind, args.name)
        versions = {processor.version: processor for processor in pushed if processor.name == args.name}
        if not versions:
            raise RingfenceError(f"{args.name} has no versions in {where(args)}. Push one first.")
        processor = list(versions.values())[-1] if args.set_version == LATEST else versions.get(args.set_version)
        if processor is None:
            raise RingfenceError(
                f"{args.name} has no version {args.set_version}. It has: {', '.join(map(str, versions))}."
            )
        async with aclosing(fork_server_of(tables.versions.snapshot(str(processor.snapshot)), cleanup)) as fork_server:
            await _check_loads(fork_server, processor, "Nothing was deployed.")
        if not args.force and sys.stdin.isatty():
            print(f"Make {processor} live? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise RingfenceError("Nothing was deployed.")
        tables.versions.deploy(processor)
        off = processor in compose(written, tables.versions.deployed()).deactivated
    note = f" It is deactivated, so it will not run until `ringfence {args.kind}s activate`." if off else ""
    print(f"Deployed {processor.name} {processor.version} in {where(args)}.{note}", file=args.output)
    return 0


async def _check_loads(fork_server: ForkServer, processor: ProcessorInfo, outcome: str) -> None:
    problem = await fork_server.loading()
    if problem or [processor.kind, processor.name] not in fork_server.processors:
        raise RingfenceError(f"{processor.name} will not load. {problem or 'Its agent no longer lists it.'}\n{outcome}")
