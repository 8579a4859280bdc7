"""`ringfence erase-user`."""

import argparse

from ringfence import RingfenceError

from .live_store import live_store, where


async def run(args: argparse.Namespace) -> int:
    with live_store(args) as (tables, _):
        erased = tables.erase_user(args.user_id) if args.user_id.isprintable() else {}
    if not any(erased.values()):
        raise RingfenceError(f"{where(args)} holds nothing about {args.user_id!r}.")
    counts = ", ".join(f"{what}: {count}" for what, count in erased.items())
    print(f"Erased {args.user_id} from {where(args)} ({counts}).", file=args.output)
    return 0
