"""Length-prefixed JSON between the server and a worker."""

import asyncio
import json
from collections.abc import Iterator
from typing import Any

from ..api.actions import Action

MAX_BYTES = 64 << 20
Message = dict[str, Any]
_ACTIONS = {kind.__name__: kind for kind in Action.__args__}


def encode(value: object) -> bytes:
    return json.dumps(value, default=_plain).encode()


def pack(message: Message) -> bytes:
    body = encode(message)
    return len(body).to_bytes(4) + body


async def receive(reader: asyncio.StreamReader) -> Message:
    return _decode(await reader.readexactly(_size(await reader.readexactly(4))))


def take_messages(unread: bytearray) -> Iterator[Message]:
    """Remove each message that has arrived whole."""
    while len(unread) >= 4 and len(unread) >= (end := 4 + _size(unread[:4])):
        body = unread[4:end]
        del unread[:end]
        yield _decode(body)


def _size(header: bytes | bytearray) -> int:
    if (size := int.from_bytes(header)) > MAX_BYTES:
        raise ValueError(f"a message of more than {MAX_BYTES >> 20} MB")
    return size


def _decode(body: bytes | bytearray) -> Message:
    # NaN and infinity become null, since browsers refuse them in JSON.
    return dict(json.loads(body, parse_constant=lambda _: None))


def dump_action(action: Action) -> Message:
    return {"action": type(action).__name__, "fields": vars(action)}


def parse_action(message: Message) -> Action:
    action: Action = _ACTIONS[message["action"]](**message["fields"])
    return action


def _plain(value: Any) -> Any:
    from pydantic_core import to_jsonable_python  # dates, decimals, sets, dataclasses: rare, so loaded late

    return to_jsonable_python(value, fallback=str)
