"""Turns any kind of model into one stream of pieces, under deadlines kept from outside it."""

import asyncio
import codecs
import contextlib
import contextvars
import inspect
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..api.model import Conversation, Model, Piece
from ..api.scope import Scope, inside
from ..api.tools import ToolCall
from ..common.failure import Failure
from .signals import CUT_SHORT, WAS_THOUGHT, Signal
from .thoughts import ThoughtFilter

MAX_REPLY_CHARS = 20_000
MAX_THOUGHT_CHARS = 200_000
MAX_PIECES = 50_000
TOO_LONG = f"its reply ran past {MAX_REPLY_CHARS} characters, or its thoughts past {MAX_THOUGHT_CHARS}"
_END = object()
_abandoned: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Deadlines:
    silence: float  # with nothing at all from the model
    thinking: float  # from the request to its first words
    total: float


async def read_reply(
    request: "ModelRequest", thoughts: ThoughtFilter, deadlines: Deadlines
) -> AsyncGenerator[Piece, None]:
    """The reply without its thoughts. Raises Failure if the model fails, or passes a deadline or a limit."""
    loop, characters = asyncio.get_running_loop(), _WholeCharacters()
    began, received, said, cut_short = loop.time(), 0, 0, False
    for _ in range(MAX_PIECES):
        limits = [(began + deadlines.total, f"it took over {deadlines.total:g} s")]
        if request.has_answered and not said:
            limits.append((began + deadlines.thinking, f"it was still thinking after {deadlines.thinking:g} s"))
        due, reason = min(*limits, (loop.time() + deadlines.silence, f"it was silent for {deadlines.silence:g} s"))
        try:
            async with asyncio.timeout_at(due):
                piece = await request.next_piece()
        except TimeoutError:
            raise Failure(reason) from None
        cut_short |= piece is CUT_SHORT
        if (received := received + _size(piece)) > MAX_REPLY_CHARS + MAX_THOUGHT_CHARS:
            break
        passed: Sequence[Piece]
        if piece is None:
            passed = thoughts.finish(cut_short) + [CUT_SHORT] * cut_short
        else:
            passed = thoughts.add(characters.add(piece)) if isinstance(piece, str) else [piece]
        for each in passed:
            if (said := 0 if each is WAS_THOUGHT else said + _size(each)) > MAX_REPLY_CHARS:
                raise Failure(TOO_LONG)
            yield each
        if piece is None:
            return
    raise Failure(TOO_LONG)


def _size(piece: Piece | None) -> int:
    return len(piece.arguments if isinstance(piece, ToolCall) else piece or "")


class _WholeCharacters:
    """JSON may carry half of a surrogate pair, which could never be sent or stored again."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-16-le")("ignore")

    def add(self, text: str) -> str:
        return self._decoder.decode(text.encode("utf-16-le", "surrogatepass"))


class ModelRequest:
    """Runs the model in a task of its own, and its blocking parts in a thread of their own."""

    def __init__(self, model: Model, conversation: Conversation, tools: list[dict[str, Any]], scope: Scope) -> None:
        self.has_answered = False  # with anything, even an error
        self._pieces: asyncio.Queue[object] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._wanted = MAX_PIECES
        ask = partial(model, conversation, **{"tools": tools} if tools and takes_tools(model) else {})
        with inside(scope):
            self._task = asyncio.create_task(self._produce(ask, _is_async(model)))

    async def next_piece(self) -> Piece | None:
        """None at the end. Raises Failure, whose cause is the model's own error."""
        piece = await self._pieces.get()
        self.has_answered = True
        if isinstance(piece, BaseException):
            raise Failure.of(piece) from piece
        if piece is _END:
            return None
        if not isinstance(piece, Piece):
            raise Failure(f"it must give text, not a value of type {type(piece).__name__}")
        return piece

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
        if isinstance(piece, Signal) or piece not in (None, ""):
            self._put(piece)
        return self._wanted > 0

    def _put(self, item: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop closed while a thread was stuck
            self._loop.call_soon_threadsafe(self._pieces.put_nowait, item)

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
