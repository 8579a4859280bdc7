"""`ringfence erase-user`."""

import argparse
import sys
from pathlib import Path

from ringfence import RingfenceError
from ringfence.common.switches import as_switch
from ringfence.store.call_reader import MAX_CALLS, CallFilter
from ringfence.store.recordings import delete_recording

from .live_store import live_store, where


async def run(args: argparse.Namespace) -> int:
    with live_store(args) as (tables, _):
        calls = tables.call_reader.find(CallFilter(user_id=args.user_id), MAX_CALLS) if args.user_id else []
        erased = tables.erase_user(args.user_id) if args.user_id.isprintable() else {}
        erased["recordings"], left = tables.recordings.delete_disowned()
    if args.record and as_switch(args.record) is None:
        erased["recordings"] += _delete_found(args.user_id, Path(args.record).expanduser())
    if left:
        print(
            f"ringfence: {left} recording(s) are out of reach here. The server that has them will delete them.",
            file=sys.stderr,
        )
    if others := sorted({call[key] for call in calls for key in ("handed_from", "handed_to") if call[key]}):
        print(
            f"ringfence: their calls were handed between agents. Run this for each, too: {', '.join(others)}.",
            file=sys.stderr,
        )
    if not any(erased.values()):
        raise RingfenceError(f"{where(args)} holds nothing about {args.user_id!r}.")
    counts = ", ".join(f"{what}: {count}" for what, count in erased.items())
    print(f"Erased {args.user_id} from {where(args)} ({counts}).", file=args.output)
    return 0


def _delete_found(caller: str, folder: Path) -> int:
    from ..call.recording import recordings_of  # which imports NumPy

    try:
        return sum(map(delete_recording, list(recordings_of(caller, folder))))
    except OSError as error:
        raise RingfenceError(f"Cannot delete {error.filename}: {error.strerror}.") from None
