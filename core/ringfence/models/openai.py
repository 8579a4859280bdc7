"""A model on any server that speaks OpenAI's Chat Completions API."""

import asyncio
import copy
import os
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Any

from ..api.model import Conversation, Piece
from ..common.errors import RingfenceError
from .chat_format import alternating
from .openai_stream import ChunkReader

if TYPE_CHECKING:
    from openai import AsyncOpenAI, RequestOptions

CONNECT_TIMEOUT_S = 3.0
KEEP_ALIVE_S = 90.0  # the client's own 5 s is shorter than most turns, which would each wait for a new connection
CLIENT_OPTIONS = ("default_headers", "default_query", "max_retries", "organization", "project", "timeout")


class OpenAIModel:
    """Extra keywords are the official client's: its options, and fields of the request such as `temperature`."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        keep_loaded: bool | None = None,
        **options: Any,
    ) -> None:
        self.model = model
        self._base_url = base_url
        self._api_key = api_key
        self._keep_loaded = keep_loaded
        self._client_options = {name: options.pop(name) for name in CLIENT_OPTIONS if name in options}
        headers, query, body = (options.pop(f"extra_{part}", None) or {} for part in ("headers", "query", "body"))
        self._request_options: RequestOptions = {"headers": headers, "params": query}
        self._fields = {**options, **body}
        self._client: AsyncOpenAI | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def keep_loaded(self) -> bool:
        """Plain HTTP is taken to lead to a server of the user's own, where an extra request costs no money."""
        if self._keep_loaded is not None:
            return self._keep_loaded
        return str(self._base_url or os.environ.get("OPENAI_BASE_URL")).lower().startswith("http://")

    async def start(self) -> None:
        self.connect()

    def connect(self) -> "AsyncOpenAI":
        """Make the client. Left until now because workers import the agent too, and never need it."""
        import openai

        loop = asyncio.get_running_loop()
        if self._client is None or self._loop is not loop:
            key = self._api_key or os.environ.get("OPENAI_API_KEY")
            if not (key or self._base_url or os.environ.get("OPENAI_BASE_URL")):
                raise RingfenceError("OpenAIModel needs `api_key` or OPENAI_API_KEY, or your own server's `base_url`.")
            # The agent's model_timeout is the deadline; a retry that fits inside it is welcome.
            defaults: dict[str, Any] = {"timeout": openai.Timeout(None, connect=CONNECT_TIMEOUT_S), "max_retries": 1}
            limits = copy.copy(openai.DEFAULT_CONNECTION_LIMITS)
            limits.keepalive_expiry = KEEP_ALIVE_S
            self._client = openai.AsyncOpenAI(
                base_url=self._base_url,
                api_key=key or "none",
                http_client=openai.DefaultAsyncHttpxClient(limits=limits),
                **defaults | self._client_options,
            )
            self._loop = loop
        return self._client

    async def close(self) -> None:
        client, self._client = self._client, None
        if client and self._loop is asyncio.get_running_loop():  # its connections belong to that loop
            await client.close()

    async def __call__(self, conversation: Conversation, tools: Sequence[dict[str, Any]] = ()) -> AsyncIterator[Piece]:
        from openai import AsyncStream, NotGiven, Omit

        body = {name: value for name, value in self._fields.items() if not isinstance(value, NotGiven | Omit)}
        body |= {"model": self.model, "messages": alternating(conversation), "stream": True}
        # The client's plain `post` skips its walk over every message and chunk, whose cost grows with the history.
        stream = await self.connect().post(
            "/chat/completions",
            body=body | {"tools": tools} if tools else body,
            options=self._request_options,
            cast_to=object,
            stream=True,
            stream_cls=AsyncStream[Any],
        )
        reader = ChunkReader()
        async with stream:
            async for chunk in stream:
                for text in reader.read(chunk):
                    yield text
        for piece in reader.finish():
            yield piece
