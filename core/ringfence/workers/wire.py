"""Length-prefixed JSON between the server and a worker."""

import asyncio
import json
from typing import Any

from ..api.actions import Action

MAX_BYTES = 64 << 20
Message = dict[str, Any]
_ACTIONS = {kind.__name__: kind for kind in Action.__args__}


def pack(message: Message) -> bytes:
    body = json.dumps(message, default=_plain).encode()
    return len(body).to_bytes(4) + body


async def receive(reader: asyncio.StreamReader) -> Message:
    size = int.from_bytes(await reader.readexactly(4))
    if size > MAX_BYTES:
        raise ValueError(f"a message of more than {MAX_BYTES >> 20} MB")
    # NaN and infinity become null, since browsers refuse them in JSON.
    return dict(json.loads(await reader.readexactly(size), parse_constant=lambda _: None))


def dump_action(action: Action) -> Message:
    return {"action": type(action).__name__, "fields": vars(action)}


def parse_action(message: Message) -> Action:
    action: Action = _ACTIONS[message["action"]](**message["fields"])
    return action


def _plain(value: Any) -> Any:
    from pydantic_core import to_jsonable_python  # dates, decimals, sets, dataclasses: rare, so loaded late

    return to_jsonable_python(value, fallback=str)
