"""Declaring preprocessors and postprocessors."""

import inspect
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .arguments import checked
from .messages import ChatMessage
from .on_failure import OnFailure, as_on_failure
from .party import check_name
from .results import PostProcessorResult, PreProcessorResult
from .user import User
from .vocabulary import check_vocabulary

PreHandler = Callable[[User, list[ChatMessage], str], PreProcessorResult | Awaitable[PreProcessorResult]]
PostHandler = Callable[[User, Any, str, str], PostProcessorResult | Awaitable[PostProcessorResult]]


def check_seconds(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
        raise ValueError(f"`{name}` must be a positive number of seconds, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Processor:
    name: str = ""
    description: str = ""
    execute: Callable[..., Any]
    priority: float = 100  # lower runs first; equals run in the order given
    timeout: float | None = None  # seconds; the agent's by default
    required: bool = False  # if it fails, apologize instead of going on without it, on any channel

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if not self.name.strip():
            raise ValueError(f"{kind} requires a non-empty `name` (used as the server-side identifier).")
        check_name(f"A {kind}'s `name`", self.name)
        if math.isnan(self.priority):
            raise TypeError(f"{kind} {self.name!r} requires a number as `priority`.")
        check_seconds("timeout", self.timeout)


@checked
@dataclass(frozen=True, kw_only=True)
class PreProcessor(Processor):
    """Runs `execute(user, messages, channel)` before the model sees a turn."""

    execute: PreHandler
    async_: bool = False  # stored and ignored: the chain always waits for each result
    listen_for: Sequence[str] = ()  # phrases that it acts on, and that the recognizer must therefore not miss
    on_failure: OnFailure | str | None = None  # in place of the apology. It makes the preprocessor `required`

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "listen_for", check_vocabulary("listen_for", self.listen_for))
        object.__setattr__(self, "on_failure", as_on_failure(self.on_failure))
        object.__setattr__(self, "required", self.required or self.on_failure is not None)


@checked
@dataclass(frozen=True, kw_only=True)
class PostProcessor(Processor):
    """Runs `execute(user, message, response, channel)` on the model's reply."""

    execute: PostHandler
    look_ahead: int | None = None  # characters that it must see past a piece. None gives it the whole reply at once

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.look_ahead is not None and self.look_ahead < 0:
            raise ValueError(f"`look_ahead` must be a number of characters, or None; not {self.look_ahead!r}.")


def preprocessor(**options: Any) -> Callable[[PreHandler], PreProcessor]:
    """Decorator. The function's name, in kebab-case, and its docstring are the default name and description."""
    return lambda handler: PreProcessor(**_declared_by(handler) | options)


def postprocessor(**options: Any) -> Callable[[PostHandler], PostProcessor]:
    """Decorator, with the same defaults as `preprocessor`."""
    return lambda handler: PostProcessor(**_declared_by(handler) | options)


def _declared_by(handler: Callable[..., Any]) -> dict[str, Any]:
    name = handler.__name__.strip("_").replace("_", "-")
    return {"name": name, "description": inspect.getdoc(handler) or "", "execute": handler}
