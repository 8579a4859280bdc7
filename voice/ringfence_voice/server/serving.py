"""Running the server."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn

from ringfence import RingfenceError

from ..engine import Engine
from ..settings import ServerSettings
from .access import Access
from .app import create_app
from .site import Site

MAX_SOCKET_MESSAGE_BYTES = 256 << 10


def listen(settings: ServerSettings) -> socket.socket:
    """Claim the port. Do this before loading models, so that a busy one is reported at once."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=512)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise RingfenceError(
            f"Cannot listen on {settings.host} port {settings.port}: {cause}. See --host and --port."
        ) from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals are the command's to handle


@contextlib.asynccontextmanager
async def serving(
    engine: Engine, settings: ServerSettings, listener: socket.socket, is_demo: bool
) -> AsyncIterator[Site]:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    site = Site(
        engine,
        settings,
        f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}",
        Access(settings),
        is_demo,
    )
    config = uvicorn.Config(
        create_app(site),
        log_config=None,
        access_log=False,  # a call's URL is a credential
        lifespan="off",
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield site
    finally:
        server.should_exit = True
        await engine.hang_up_all()
        await running
        await site.tasks.cancel()
