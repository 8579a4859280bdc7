"""Calling a speech engine, plain or `async`, under a deadline.

Every coroutine runs on one event loop, apart from the calls' own. So an engine's connections outlive any one call,
and an engine that blocks by mistake leaves no gap in anybody's audio.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from ringfence.common.failure import Failure

T = TypeVar("T")
ENGINE_TIMEOUT_S = 10.0
_starting = threading.Lock()


class ServiceFailure(Failure):
    """The reason is in our own words, and fit for a log. The service's own words may quote a caller."""

    def __init__(self, reason: str, service_says: str = "") -> None:
        super().__init__(reason)
        self.service_says = service_says


def as_failure(error: Exception) -> Failure:
    return error if isinstance(error, ServiceFailure) else Failure.of(error)


def explain(error: Exception) -> str:
    """With the engine's own words, so only for a request that no caller had a part in."""
    says = error.service_says if isinstance(error, ServiceFailure) else ""
    return f"{str(error) or type(error).__name__}{f' ({says})' if says else ''}"


def is_remote(engine: object) -> bool:
    """Unless it says otherwise, an `async` engine is taken to be waiting on a service."""
    methods = [getattr(engine, name, None) for name in ("open", "transcribe", "synthesize")]
    is_async = any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in methods)
    return bool(getattr(engine, "remote", is_async))


@cache
def _engines_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="speech engines", daemon=True).start()
    return loop


def submit(work: Awaitable[T]) -> Future[T]:
    """Cancelling the result cancels the work."""

    async def run() -> T:
        return await work

    with _starting:
        loop = _engines_loop()
    return asyncio.run_coroutine_threadsafe(work if inspect.iscoroutine(work) else run(), loop)


def on_new_thread(function: Callable[..., T], *arguments: object) -> Future[T]:
    """A pool would be used up by a service that never answers."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(function(*arguments))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="speech service", daemon=True).start()
    return result


def no_answer(seconds: float) -> ServiceFailure:
    return ServiceFailure(f"it gave no answer in {seconds:g} s")


def wait_for(result: Future[T], seconds: float) -> T:
    try:
        return result.result(seconds)
    except TimeoutError:
        result.cancel()
        raise no_answer(seconds) from None


class Blocking:
    """An engine, or one of its recognitions, with every method made a plain one.

    `seconds` limits each call to a service. A plain engine that is no service runs on the caller's own thread.
    """

    def __init__(self, target: object, seconds: float | None = None) -> None:
        self._target, self._seconds = target, seconds

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method, seconds = getattr(self._target, name), self._seconds

        def call(*arguments: object) -> Any:
            if seconds and not inspect.iscoroutinefunction(method):
                result = wait_for(on_new_thread(method, *arguments), seconds)
            else:
                result = method(*arguments)
            return wait_for(submit(result), seconds or ENGINE_TIMEOUT_S) if inspect.isawaitable(result) else result

        return call

    def call_if_present(self, name: str, *arguments: object) -> Any:
        return getattr(self, name)(*arguments) if hasattr(self._target, name) else None


def warm(engine: object) -> None:
    """Has a service connect ahead of its next request, which will report any failure."""
    if method := getattr(engine, "warm", None):
        submit(method()) if inspect.iscoroutinefunction(method) else on_new_thread(method)
