"""`ringfence test`."""

import argparse
import json
import os
import sys
from contextlib import aclosing
from typing import Any

from ringfence import Input, RingfenceError, text_of
from ringfence.api.party import Party
from ringfence.common.failure import SHOW_MESSAGES, Failure
from ringfence.runtime.runtime import Runtime
from ringfence.runtime.text import text_messages
from ringfence.versions.processor_chain import PRE, declared

from .live_store import find


async def run(args: argparse.Namespace) -> int:
    os.environ[SHOW_MESSAGES] = "true"  # the only words here are the developer's own
    given = _read_input(args.input, args.kind)
    try:
        messages = text_messages(given["message"])
    except (ValueError, TypeError) as error:
        raise RingfenceError(f"--input: {error}.") from None
    async with aclosing(Runtime.load(args.agent)) as runtime:
        processor = find(declared(runtime.agent), args.kind, args.name)
        await runtime.fork_server.ready()
        session = runtime.session(given.get("channel", "web"), Party(user_id="sandbox"))
        more = (
            {"input": vars(Input("typed", text_of(messages)))} if args.kind == PRE else {"response": given["response"]}
        )
        result = await session.processing.run(processor, None, messages, **more)
        await session.jobs.pool.close()
    if isinstance(result, Failure):
        raise RingfenceError(f"{args.name} crashed: {result}.")  # the log has its traceback
    shown = result if args.kind == PRE else {"modifiedResponse": result}
    print(json.dumps({key: value for key, value in shown.items() if value is not None}, indent=2), file=args.output)
    return 0


def _read_input(text: str, kind: str) -> dict[str, Any]:
    keys = ["message", "channel"] if kind == PRE else ["message", "response", "channel"]
    try:
        given = json.loads(sys.stdin.buffer.read() if text == "-" else text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise RingfenceError(f"--input is not JSON: {error}.") from None
    if not (isinstance(given, dict) and set(keys) - {"channel"} <= given.keys() <= set(keys)):
        raise RingfenceError(f"--input must be an object with {', '.join(keys[:-1])} and, if you like, channel.")
    for key, value in given.items():
        if not (isinstance(value, str) or (key == "message" and isinstance(value, list))):
            raise RingfenceError(f"--input: {key} must be a string.")
    return given
