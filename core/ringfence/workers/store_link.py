"""How a worker uses the store: it asks the server, so a call costs no database connection of its own."""

import asyncio
import contextlib
import json
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from ..common.errors import StoreConflict, StoreError
from ..common.tasks import Tasks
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


class StoreServer:
    """Answers one worker."""

    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._answering = Tasks()
        self._stopped = False

    async def run(self, link: socket.socket) -> None:
        """Until the worker dies."""
        with link, contextlib.suppress(EOFError, OSError, ValueError, RecursionError):
            reader, writer = await asyncio.open_unix_connection(sock=link.dup())
            with contextlib.closing(writer):
                try:
                    while True:
                        request = await wire.receive(reader)
                        if not self._stopped:
                            self._answering.start(self._answer(request, writer))
                finally:
                    await self._answering.cancel()

    async def _answer(self, request: wire.Message, writer: asyncio.StreamWriter) -> None:
        try:
            answer = {"value": await self._serve(request["operation"], request["arguments"])}
        except Exception as error:
            kind = next((name for name, each in ERRORS.items() if isinstance(error, each)), "StoreError")
            answer = {"error": kind, "message": str(error)}
        if not writer.is_closing():
            writer.write(wire.pack(answer))

    def stop_answering(self) -> None:
        """The job has been reported as failed, so a write that it is waiting for, or makes now, must not land."""
        self._stopped = True
        for answering in self._answering:
            answering.cancel()
