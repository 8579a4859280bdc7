"""Turns any kind of model into one stream of pieces, under deadlines kept from outside it."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ..api.model import Conversation, Model, Piece
from ..api.scope import Scope, inside
from ..api.tools import ToolCall
from ..common.failure import Failure

MAX_REPLY_CHARS = 20_000
MAX_PIECES = 50_000
_END = object()
_abandoned: set[asyncio.Task[None]] = set()


async def stream_reply(
    model: Model, conversation: Conversation, tools: list[dict[str, Any]], scope: Scope, patience: float, total: float
) -> AsyncGenerator[Piece, None]:
    """Raises Failure if the model fails, is silent for `patience` seconds, or is not done in `total`."""
    ask = partial(model, conversation, tools=tools) if tools and takes_tools(model) else partial(model, conversation)
    with inside(scope):
        producer = _Producer(ask, _is_async(model))
    loop = asyncio.get_running_loop()
    ends_at, chars = loop.time() + total, 0
    try:
        for _ in range(MAX_PIECES):
            try:
                async with asyncio.timeout_at(min(loop.time() + patience, ends_at)):
                    piece = await producer.pieces.get()
            except TimeoutError:
                late = loop.time() >= ends_at
                raise Failure(f"it took over {total:g} s" if late else f"it was silent for {patience:g} s") from None
            if piece is _END:
                return
            if isinstance(piece, BaseException):
                raise Failure.of(piece)
            if not isinstance(piece, Piece):
                raise Failure(f"it must give text, not a value of type {type(piece).__name__}")
            chars += len(piece if isinstance(piece, str) else piece.arguments)
            if chars > MAX_REPLY_CHARS:
                break
            yield piece
        raise Failure(f"its reply ran past {MAX_REPLY_CHARS} characters")
    finally:
        producer.abandon()


class _Producer:
    """Runs the model in a task of its own, and its blocking parts in a thread of their own."""

    def __init__(self, ask: Callable[[], Any], is_async: bool) -> None:
        self.pieces: asyncio.Queue[object] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._wanted = MAX_PIECES
        self._task = asyncio.create_task(self._produce(ask, is_async))

    def abandon(self) -> None:
        self._wanted = 0
        if self._task.cancel():
            _abandoned.add(self._task)
            self._task.add_done_callback(_abandoned.discard)

    async def _produce(self, ask: Callable[[], Any], is_async: bool) -> None:
        try:
            reply = ask() if is_async else await self._in_thread(ask)
            if inspect.isawaitable(reply):
                reply = await reply
            if isinstance(reply, AsyncIterable):
                async for piece in reply:
                    if not self._offer(piece):
                        break
            elif isinstance(reply, Iterable) and not isinstance(reply, str | bytes | Mapping | ToolCall):
                await self._in_thread(lambda: all(map(self._offer, reply)))
            else:
                self._offer(reply)
            self._put(_END)
        except BaseException as error:  # SystemExit too: a model must not take the server down
            self._put(error)

    def _offer(self, piece: object) -> bool:
        self._wanted -= 1
        if piece is not None and piece != "":
            self._put(piece)
        return self._wanted > 0

    def _put(self, item: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop closed while a thread was stuck
            self._loop.call_soon_threadsafe(self.pieces.put_nowait, item)

    async def _in_thread(self, work: Callable[[], Any]) -> Any:
        # Not a pool's thread: a model that never returns would hold it against other calls, and block exit.
        outcome: asyncio.Queue[tuple[Any, BaseException | None]] = asyncio.Queue()

        def run() -> None:
            try:
                done: tuple[Any, BaseException | None] = (work(), None)
            except BaseException as error:
                done = (None, error)
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(outcome.put_nowait, done)

        threading.Thread(target=contextvars.copy_context().run, args=[run], name="model", daemon=True).start()
        result, error = await outcome.get()
        if error:
            raise error
        return result


def _is_async(model: Model) -> bool:
    functions = (model, type(model).__call__)
    return any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in functions)


def takes_tools(model: Model) -> bool:
    parameters = inspect.signature(model).parameters.values()
    return any(each.name == "tools" or each.kind is each.VAR_KEYWORD for each in parameters)
