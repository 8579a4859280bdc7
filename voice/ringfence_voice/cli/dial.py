"""`ringfence dial`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from ringfence import RingfenceError

from ..outbound import place_call

NOT_ANSWERED = 3  # an exit status; 1 is for a call that could not be asked for, and 2 for wrong arguments


async def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("wait", "ring_for", "agent", "via", "server")}
    call = place_call(args.number, state=_state_in(args.state), **options)
    if args.json:
        found = {"call_id": call.id, "via": call.via, "outcome": call.outcome, "cause": call.cause}
        print(json.dumps(found), file=args.output)
    else:
        print(f"{call} {call.outcome or 'unknown'}" if args.wait else call, file=args.output)
        if call.cause:
            print(call.cause, file=sys.stderr)
    return NOT_ANSWERED if args.wait and call.outcome != "answered" else 0


def _state_in(argument: str | None) -> Any:
    if argument is None:
        return None
    try:
        if argument == "-":
            return json.loads(sys.stdin.buffer.read())
        return json.loads(Path(argument[1:]).read_bytes() if argument.startswith("@") else argument)
    except OSError as error:
        raise RingfenceError(f"--state cannot read {argument[1:]}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise RingfenceError(
            """--state takes a JSON object such as '{"name": "Ana"}', @FILE, or - for stdin."""
        ) from None
