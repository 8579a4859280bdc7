"""What user code is running for: whose turn it is, on which channel, and how to reach the store."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from ..common.errors import RingfenceError

if TYPE_CHECKING:
    from .call import Call
    from .user import User

Ask = Callable[[str, dict[str, Any]], Any]


@dataclass(frozen=True)
class Scope:
    ask: Ask
    channel: str = ""
    user: "User | None" = None
    call: "Call | None" = None


_current: ContextVar[Scope] = ContextVar("scope")


@contextmanager
def inside(scope: Scope) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


def current_scope(what: str, needs_turn: bool = False) -> Scope:
    scope = _current.get(None)
    if scope is None or (needs_turn and scope.call is None):
        also = "" if needs_turn else ", or under open_store()"
        raise RingfenceError(f"{what} works only inside a processor, tool, hook or model that Ringfence runs{also}")
    return scope


def ask_store(operation: str, **arguments: Any) -> Any:
    # Whatever is not JSON is refused here, in the user's own traceback, and is never stored as something else.
    return current_scope("The store").ask(operation, json.loads(json.dumps(arguments, allow_nan=False)))


@overload
def env(name: str) -> str | None: ...
@overload
def env(name: str, default: str) -> str: ...
def env(name: str, default: str | None = None) -> str | None:
    """A variable of the server's environment. Commands add those in `.env`."""
    return os.environ.get(name, default)


@dataclass(frozen=True)
class Request:
    channel: str


class _Lua:
    @property
    def request(self) -> Request:
        return Request(current_scope("Lua.request", needs_turn=True).channel)


Lua = _Lua()
