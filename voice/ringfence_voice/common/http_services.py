"""A speech service on HTTP, whose connections are kept. No redirect is followed, so its key reaches one host alone."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from .services import Service

if TYPE_CHECKING:
    import httpx2

KEEP_S, WARM_S = 120.0, 20.0  # how long we keep an idle connection, and trust the other end to
WARMING_TIMEOUT_S = 5.0
MAX_ANSWER_BYTES = 1 << 20


class HttpService(Service):
    _used_at = -math.inf

    @cached_property
    def _client(self) -> "httpx2.AsyncClient":
        import httpx2

        is_direct = self.is_on_loopback and self.address.scheme == "http"  # whatever proxy the environment names
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=KEEP_S)
        return httpx2.AsyncClient(timeout=None, limits=limits, trust_env=not is_direct)

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def endpoint(self, path: str) -> str:
        """The URL may be the server's alone, or have any of the start of `path`, such as /v1."""
        given = self.address.path.rstrip("/")
        overlap = next(size for size in range(len(path), -1, -1) if given.endswith(path[:size]))
        return self.address._replace(path=given + path[overlap:], query="", fragment="").geturl()

    @asynccontextmanager
    async def post(
        self, url: str, query: dict[str, str] | None = None, **request: Any
    ) -> AsyncIterator["httpx2.Response"]:
        """`request` is passed to httpx2. Leaving before the answer's end closes the connection, which stops it."""
        import httpx2

        query, self._used_at = dict(parse_qsl(self.address.query)) | (query or {}), -math.inf
        try:
            async with self._client.stream("POST", url, params=query, **request) as response:
                if not response.is_success:
                    raise self.failure(f"it answered HTTP {response.status_code}", await self.text_of(response))
                yield response
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self.unreachable(error) from None
        self._used_at = time.monotonic()

    async def text_of(self, response: "httpx2.Response") -> str:
        body = bytearray()
        async for piece in response.aiter_bytes():
            body += piece
            if len(body) > MAX_ANSWER_BYTES:
                raise self.failure("its answer is too long")
        return body.decode(errors="replace")

    async def warm(self) -> None:
        """Gets the TLS handshake over with while the caller is still speaking."""
        client = self._client
        if self.address.scheme == "https" and time.monotonic() > self._used_at + WARM_S:
            self._used_at = time.monotonic()
            await client.head(f"https://{self.address.netloc}/", timeout=WARMING_TIMEOUT_S)

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.aclose()


class OpenAIService(HttpService):
    default_url, key_variable = "https://api.openai.com/v1", "OPENAI_API_KEY"

    def audio_endpoint(self, name: str) -> str:
        """A URL with a path is a `base_url`, as OpenAI's own client takes it."""
        return self.endpoint(f"{'' if self.address.path.strip('/') else '/v1'}/audio/{name}")
