"""A model is any callable from the conversation to text, or to a stream of text and tool calls."""

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from typing import Any

from .tools import ToolCall

Conversation = list[dict[str, Any]]  # messages in the form of the Chat Completions API
Piece = str | ToolCall
ModelOutput = Piece | Iterable[Piece] | AsyncIterable[Piece] | None
Model = Callable[..., ModelOutput | Awaitable[ModelOutput]]
