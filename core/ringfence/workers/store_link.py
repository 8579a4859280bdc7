"""How a worker uses the store: it asks the server, so a call costs no database connection of its own."""

import asyncio
import contextlib
import json
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from ..common.errors import StoreConflict, StoreError
from . import wire

Serve = Callable[[str, dict[str, Any]], Awaitable[Any]]
MAX_REQUEST_BYTES = 2 << 20
ERRORS = {kind.__name__: kind for kind in (StoreConflict, ValueError, TypeError, LookupError, StoreError)}


class StoreClient:
    def __init__(self, link: socket.socket) -> None:
        self._link, self._answers = link, link.makefile("rb")
        self._one_at_a_time = threading.Lock()

    def ask(self, operation: str, arguments: dict[str, Any]) -> Any:
        if len(request := wire.pack({"operation": operation, "arguments": arguments})) > MAX_REQUEST_BYTES:
            raise ValueError(f"a request to the store may take at most {MAX_REQUEST_BYTES >> 20} MB as JSON")
        with self._one_at_a_time:
            self._link.sendall(request)
            answer = json.loads(self._answers.read(int.from_bytes(self._answers.read(4))))
        if "error" in answer:
            raise ERRORS[answer["error"]](answer["message"])
        return answer["value"]


async def serve_store(link: socket.socket, serve: Serve) -> None:
    """Answers one worker until it dies."""
    with link, contextlib.suppress(EOFError, OSError, ValueError, RecursionError):
        reader, writer = await asyncio.open_unix_connection(sock=link.dup())
        with contextlib.closing(writer):
            while True:
                request = await wire.receive(reader)
                try:
                    answer = {"value": await serve(request["operation"], request["arguments"])}
                except Exception as error:
                    kind = next((name for name, each in ERRORS.items() if isinstance(error, each)), "StoreError")
                    answer = {"error": kind, "message": str(error)}
                writer.write(wire.pack(answer))
