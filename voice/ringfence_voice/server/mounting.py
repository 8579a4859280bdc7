"""The server inside somebody's ASGI application. Starlette runs no lifespan for a mount, so a request starts it."""

import logging
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from ringfence import RingfenceError
from ringfence.loading.importing import is_importing

from ..common.addresses import is_loopback
from .host_exit import stop_with_host
from .plan import Plan
from .routing import Arrival
from .server_thread import ServerThread
from .settings import MIN_KEY_LENGTH

log = logging.getLogger("ringfence")
WARN_AFTER_S = 10.0


class VoiceApp:
    """What `asgi` returns. Making one starts nothing, since workers and commands import the application too."""

    def __init__(self, plan: Plan) -> None:
        settings = plan.settings
        if 0 < len(settings.api_key) < MIN_KEY_LENGTH:  # the application may listen anywhere
            raise RingfenceError(f"The API key needs {MIN_KEY_LENGTH} characters or more. Try: openssl rand -hex 24")
        self._plan, self._starting = plan, threading.Lock()
        self._thread: ServerThread | None = None
        self._process = 0  # in which it was started, for servers that fork after loading the application
        if (settings.has_sip or settings.audiosocket_port is not None) and not is_importing():
            warning = threading.Timer(WARN_AFTER_S, self._warn_if_idle)
            warning.daemon = True
            warning.start()

    def _warn_if_idle(self) -> None:
        if not self._process:
            log.warning(
                "SIP and AudioSocket take no calls until the mounted server has had a request. "
                "To start it with the application, use FastAPI(lifespan=voice.lifespan)."
            )

    def _warn_if_out_of_reach(self, arrived: Arrival) -> None:
        """The banner says so too, but an application's log seldom shows that."""
        settings, (host, port) = self._plan.settings, arrived.address or ("", None)
        is_public = settings.public_url or (port and not is_loopback(host))
        if is_public and settings.api_key and is_loopback(settings.webrtc_host or settings.host):
            log.warning("WebRTC's audio is on loopback. For browsers on other machines, give asgi() a `webrtc_host`.")

    def _started(self, arrived: Arrival) -> ServerThread:
        if is_importing():
            raise RingfenceError(
                'The application starts when it is imported. Put that under `if __name__ == "__main__":`.'
            )
        with self._starting:
            if not self._thread or self._process != os.getpid() or self._thread.may_be_replaced:
                self._thread, self._process = ServerThread(self._plan, arrived), os.getpid()
                self._warn_if_out_of_reach(arrived)
                stop_with_host(self._thread, self._plan.settings.drain_seconds)
            return self._thread

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Start with the application, so that a mistake stops it and the first caller waits for no model."""
        thread = self._started(Arrival())
        await thread.until_ready()
        try:
            yield
        finally:
            thread.stop(drain=True)
            await thread.until_closed()
            self._thread = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._follow_lifespan(receive, send)
            return
        thread = self._started(Arrival(scope.get("root_path", ""), address=scope.get("server")))
        with suppress(RingfenceError):  # which has been logged
            await thread.until_ready()
        if not await thread.serve(scope, receive, send):
            await _refuse(scope, receive, send)

    async def _follow_lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            async with self.lifespan():
                await send({"type": "lifespan.startup.complete"})
                await receive()
        except RingfenceError as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
        else:
            await send({"type": "lifespan.shutdown.complete"})


async def _refuse(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http" or "websocket.http.response" in (scope.get("extensions") or {}):
        detail = "The voice server is not running. Its log says why."
        await JSONResponse({"detail": detail}, 503, {"Retry-After": "5"})(scope, receive, send)
    else:
        await send({"type": "websocket.close", "code": 1013})
