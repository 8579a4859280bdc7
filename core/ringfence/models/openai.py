"""A model on any server that speaks OpenAI's Chat Completions API."""

import asyncio
import copy
import os
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..api.model import Conversation, Piece
from ..api.tools import ToolCall
from ..common.errors import RingfenceError

if TYPE_CHECKING:
    from openai import AsyncOpenAI

CONNECT_TIMEOUT_S = 3.0
KEEP_ALIVE_S = (
    90.0  # the client's own 5 s is shorter than most turns, each of which would then wait for a new connection
)


class OpenAIModel:
    """Extra keywords, such as `temperature`, go into each request as they are."""

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None, **options: Any) -> None:
        self.model = model
        self._base_url = base_url
        self._api_key = api_key
        self._options = options
        self._client: AsyncOpenAI | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def connect(self) -> "AsyncOpenAI":
        """Make the client. Left until now because workers import the agent too, and never need it."""
        import openai

        loop = asyncio.get_running_loop()
        if self._client is None or self._loop is not loop:
            key = self._api_key or os.environ.get("OPENAI_API_KEY")
            if not (key or self._base_url or os.environ.get("OPENAI_BASE_URL")):
                raise RingfenceError("OpenAIModel needs `api_key` or OPENAI_API_KEY, or your own server's `base_url`.")
            # The agent's model_timeout is the deadline; a retry that fits inside it is welcome.
            timeout = openai.Timeout(None, connect=CONNECT_TIMEOUT_S)
            limits = copy.copy(openai.DEFAULT_CONNECTION_LIMITS)
            limits.keepalive_expiry = KEEP_ALIVE_S
            self._client = openai.AsyncOpenAI(
                base_url=self._base_url,
                api_key=key or "none",
                timeout=timeout,
                max_retries=1,
                http_client=openai.DefaultAsyncHttpxClient(limits=limits),
            )
            self._loop = loop
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            self._client = None

    async def __call__(self, conversation: Conversation, tools: Sequence[dict[str, Any]] = ()) -> AsyncIterator[Piece]:
        from openai import AsyncStream

        body = self._options | {"model": self.model, "messages": conversation, "stream": True}
        # The client's plain `post` skips its walk over every message and chunk, whose cost grows with the history.
        stream = await self.connect().post(
            "/chat/completions",
            body=body | {"tools": tools} if tools else body,
            cast_to=object,
            stream=True,
            stream_cls=AsyncStream[object],
        )
        calls: list[ToolCall] = []
        places: dict[int | None, int] = {}
        finished = False
        async with stream:
            chunk: Any
            async for chunk in stream:
                for choice in (chunk.get("choices") or ())[:1]:
                    delta = choice.get("delta") or {}
                    if text := delta.get("content") or delta.get("refusal"):
                        yield text
                    for part in delta.get("tool_calls") or ():
                        _gather(part, calls, places)
                    finished = finished or bool(choice.get("finish_reason"))
        if not finished:
            raise ConnectionError("the model's stream ended before its reply did")
        for call in calls:
            yield call


def _gather(part: dict[str, Any], calls: list[ToolCall], places: dict[int | None, int]) -> None:
    """Add a fragment to its tool call. Some servers leave out the index or the id, or give every call index 0."""
    function, index, call_id = part.get("function") or {}, part.get("index"), part.get("id")
    if index not in places or (function.get("name") and call_id != calls[places[index]].id):
        places[index] = len(calls)
        call = ToolCall(function.get("name") or "", "")
        calls.append(replace(call, id=call_id or call.id))
    call = calls[places[index]]
    calls[places[index]] = replace(call, arguments=call.arguments + (function.get("arguments") or ""))
