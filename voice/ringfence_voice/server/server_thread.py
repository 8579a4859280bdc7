"""A mounted server's own thread and event loop, so that an application's blocking handler leaves no gap in a call."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

import uvloop
from starlette.types import Message, Receive, Scope, Send

from ringfence import RingfenceError
from ringfence.common.failure import trace_of
from ringfence.common.tasks import Tasks

from .banner import banner
from .http import MAX_SOCKET_MESSAGE_BYTES
from .listeners import listen
from .load_table import LoadTable
from .plan import Plan
from .routing import Arrival, arrival
from .running import open_server
from .transports import load_transports

if TYPE_CHECKING:
    from .serving import Server

T = TypeVar("T")
log = logging.getLogger("ringfence")
RETRY_AFTER_S = 5.0
LAST_ANSWERS_S = 2.0
TOO_LARGE = 1009


class ServerThread:
    """Its public methods are for other threads."""

    def __init__(self, plan: Plan, arrived: Arrival) -> None:
        self.closed = _uncancellable()
        self._plan, self._ready, self._failed_at = plan, _uncancellable(), 0.0
        self._server: Server | None = None  # while it takes requests
        self._loop, self._requests = uvloop.new_event_loop(), Tasks()
        self._loop.set_exception_handler(_log_uncaught)
        self._stopping, self._stopping_now = asyncio.Event(), asyncio.Event()
        threading.Thread(target=self._run, args=[arrived], name="ringfence", daemon=True).start()

    @property
    def may_be_replaced(self) -> bool:
        """It could not start, perhaps for want of a database that is now there."""
        return self.closed.done() and 0 < self._failed_at < time.monotonic() - RETRY_AFTER_S

    async def until_ready(self) -> None:
        """Raises RingfenceError."""
        if not self._ready.done():
            await asyncio.wrap_future(self._ready)
        if problem := self._ready.result():
            raise RingfenceError(problem)

    async def until_closed(self) -> None:
        await asyncio.wrap_future(self.closed)

    def stop(self, drain: bool) -> None:
        with contextlib.suppress(RuntimeError):  # it has closed
            for event in [self._stopping] if drain else [self._stopping_now, self._stopping]:
                self._loop.call_soon_threadsafe(event.set)

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> bool:
        """False if the server is not running, and nothing has been sent."""
        theirs, handed_over = asyncio.get_running_loop(), Future[bool]()

        def begin() -> None:
            if not (server := self._server):
                _settle(handed_over, False)
                return
            answering = self._requests.start(_answer(server, scope, theirs, receive, send))
            answering.add_done_callback(lambda _: _settle(handed_over, True))
            handed_over.add_done_callback(lambda done: done.cancelled() and self._call_soon(answering.cancel))

        if not (self._server and self._call_soon(begin)):
            return False
        return await asyncio.wrap_future(handed_over)

    def _call_soon(self, callback: Callable[[], object]) -> bool:
        with contextlib.suppress(RuntimeError):
            return bool(self._loop.call_soon_threadsafe(callback))
        return False

    def _run(self, arrived: Arrival) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._live(arrived))
        except BaseException as error:
            problem = str(error) if isinstance(error, RingfenceError) else trace_of(error)
            log.error("the voice server cannot %s: %s", "close" if self._ready.done() else "start", problem)
            if not self._ready.done():
                self._failed_at = time.monotonic()
                self._ready.set_result(problem)
        finally:
            self.closed.set_result("")

    async def _live(self, arrived: Arrival) -> None:
        plan, transports = self._plan, load_transports(self._plan.settings)
        with listen(plan.settings, transports, http=False) as listeners:
            arrival.set(arrived)  # for the banner, and for transports that read their URL as they start
            async with (
                open_server(plan, transports, listeners, LoadTable()) as server,
                listeners.dispatching(server),
            ):
                try:
                    log.info("%s", banner(server.context))
                    self._server = server
                    self._ready.set_result("")
                    await self._stopping.wait()
                    await _until_either(server.drain, self._stopping_now)
                finally:
                    await server.aclose()
                    self._server = None
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._requests.wait(), LAST_ANSWERS_S)
                    await self._requests.cancel()


async def _until_either(work: Callable[[], Awaitable[None]], event: asyncio.Event) -> None:
    if not event.is_set():
        both: list[asyncio.Future[Any]] = [asyncio.ensure_future(work()), asyncio.create_task(event.wait())]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        for each in both:
            each.cancel()


async def _answer(
    server: "Server", scope: Scope, theirs: asyncio.AbstractEventLoop, receive: Receive, send: Send
) -> None:
    """An error is logged here as a task's is, without its message, and never reaches the application's log."""

    async def over_there(work: Callable[[], Awaitable[T]]) -> T:
        async def run() -> T:
            return await work()

        if theirs.is_closed():
            raise ConnectionResetError
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), theirs))

    async def receive_here() -> Message:
        message = await over_there(receive)
        if len(message.get("text") or message.get("bytes") or "") <= MAX_SOCKET_MESSAGE_BYTES:
            return message
        await send_there({"type": "websocket.close", "code": TOO_LARGE})
        return {"type": "websocket.disconnect", "code": TOO_LARGE}

    async def send_there(message: Message) -> None:
        await over_there(lambda: send(message))

    await server.app(scope, receive_here, send_there)


def _uncancellable() -> Future[str]:
    """Many wait for it, and one of them may give up."""
    future = Future[str]()
    future.set_running_or_notify_cancel()
    return future


def _settle(future: Future[bool], result: bool) -> None:
    if future.set_running_or_notify_cancel():
        future.set_result(result)


def _log_uncaught(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio's own handler would give the application's log an error's message, which may quote a caller."""
    log.error("%s", context["message"].partition("(")[0], exc_info=context.get("exception"))
