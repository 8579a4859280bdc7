"""Reading the chunks of a Chat Completions stream, as the servers that imitate it really send them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..api.model import Piece
from ..api.tools import ToolCall
from .signals import CUT_SHORT, THINKING

SIGNATURE_KEYS = ("extra_content", "provider_specific_fields")  # of a call: Gemini's, and the same through LiteLLM
REASONING_KEYS = ("reasoning", "reasoning_content", "reasoning_details")


class ChunkReader:
    def __init__(self) -> None:
        self._calls: list[ToolCall] = []
        self._places: dict[int | None, int] = {}
        self._reasoning: dict[str, Any] = {}
        self._finish_reason: str | None = None

    def read(self, chunk: dict[str, Any]) -> Iterator[str]:
        for choice in (chunk.get("choices") or ())[:1]:
            delta = choice.get("delta") or {}
            self._finish_reason = self._finish_reason or choice.get("finish_reason")
            # DeepSeek and OpenRouter want these back with the calls that they led to.
            for key, kind in (("reasoning_content", str), ("reasoning_details", list)):
                if delta.get(key) and isinstance(delta[key], kind):
                    self._reasoning[key] = self._reasoning.get(key, kind()) + delta[key]
            for part in delta.get("tool_calls") or ():
                self._gather(part)
            content = delta.get("content") or delta.get("refusal") or ""
            # Mistral's reasoning models send a list of parts, of which some are thoughts.
            text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
            if text:
                yield text
            elif content or any(map(delta.get, (*REASONING_KEYS, "tool_calls"))):
                yield THINKING

    def finish(self) -> Iterator[Piece]:
        if not self._finish_reason:
            raise ConnectionError("the model's stream ended before its reply did")
        if self._finish_reason in ("length", "content_filter"):
            yield CUT_SHORT
        for index, call in enumerate(self._calls):
            yield call if index else replace(call, message_fields=self._reasoning)

    def _gather(self, part: dict[str, Any]) -> None:
        """Add a fragment to its tool call. Some servers leave out the index or the id, or give every call index 0."""
        calls, places = self._calls, self._places
        function, index, call_id = part.get("function") or {}, part.get("index"), part.get("id")
        if index not in places or (function.get("name") and call_id != calls[places[index]].id):
            places[index] = len(calls)
            call = ToolCall(function.get("name") or "", "")
            calls.append(replace(call, id=call_id or call.id))
        call, arguments = calls[places[index]], function.get("arguments") or ""
        calls[places[index]] = replace(
            call,
            arguments=call.arguments + (arguments if isinstance(arguments, str) else json.dumps(arguments)),
            call_fields={**call.call_fields, **{key: part[key] for key in SIGNATURE_KEYS if part.get(key)}},
        )
