"""uvicorn, fed connections that were accepted elsewhere, and made to drop those that never send a request."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_SOCKET_MESSAGE_BYTES = 256 << 10
MAX_HEAD_BYTES = 64 << 10
REQUEST_WITHIN_S = 10.0
MAX_WAITING = 512


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, line_timeout: float) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # a call's URL is a credential
            lifespan="off",
            interface="asgi3",
            ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_interval=line_timeout / 3,
            ws_ping_timeout=line_timeout * 2 / 3,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._waiting: dict[_Protocol, asyncio.TimerHandle] = {}

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals are the command's to handle

    async def take(self, connection: socket.socket) -> None:
        def protocol() -> _Protocol:
            return _Protocol(self._waiting, self.config, self.server_state, {})

        await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)


class _Protocol(HttpToolsProtocol):
    def __init__(self, waiting: "dict[_Protocol, asyncio.TimerHandle]", *arguments: Any) -> None:
        super().__init__(*arguments)
        self._waiting = waiting
        self._head_bytes: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The headers are over {MAX_HEAD_BYTES >> 10} KB.")

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_waiting()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.transport.is_closing():
            self._await_request()
        super().on_response_complete()

    def _await_request(self) -> None:
        self._stop_waiting()
        if len(self._waiting) >= MAX_WAITING:
            next(iter(self._waiting))._give_up()  # the oldest goes, so that idlers cannot keep a caller out
        self._waiting[self] = self.loop.call_later(REQUEST_WITHIN_S, self._give_up)

    def _stop_waiting(self) -> None:
        if timer := self._waiting.pop(self, None):
            timer.cancel()

    def _give_up(self) -> None:
        self._stop_waiting()
        self.transport.abort()
