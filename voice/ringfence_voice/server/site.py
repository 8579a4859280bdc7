"""What the server's routes share."""

import asyncio
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from ringfence.tasks import Tasks

from ..call import Call
from ..engine import Engine
from ..settings import ServerSettings
from .access import Access

MAX_BODY_BYTES = 64 << 10
BODY_WITHIN_S = 10.0


class Connecting(Protocol):
    call: Call | None


@dataclass
class Site:
    engine: Engine
    settings: ServerSettings
    local_url: str
    access: Access
    is_demo: bool = False
    connecting: set[Connecting] = field(default_factory=set)  # lines that hold a place before their call begins
    tasks: Tasks = field(default_factory=Tasks)

    @property
    def url(self) -> str:
        """From the settings and never from a request, whose Host a proxy or an attacker may have changed."""
        return self.settings.public_url.rstrip("/") or self.local_url

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    @property
    def is_full(self) -> bool:
        live = sum(not call.ended for call in self.engine.calls)
        return live + sum(line.call is None for line in self.connecting) >= self.settings.max_calls


async def read_body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_WITHIN_S):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_BODY_BYTES:
                    raise HTTPException(413, f"The body is over {MAX_BODY_BYTES >> 10} KB.")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body did not arrive.") from None
    return bytes(body)
