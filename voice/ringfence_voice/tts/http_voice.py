"""A base for voices that answer an HTTP request with a stream of audio."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from ..audio.streams import decoded
from ..common.http_services import HttpService


@dataclass(eq=False)
class HttpVoice(HttpService, ABC):
    voice: str = field(default="", kw_only=True)

    sample_rate = 24_000

    @abstractmethod
    def request(self, text: str) -> dict[str, Any]:
        """The arguments of `post`."""

    async def synthesize(self, text: str) -> AsyncIterator[bytes]:
        async with self.post(**self.request(text)) as response:
            content_type = response.headers.get("content-type", "")
            if rate := response.headers.get("x-sample-rate"):
                content_type += f";rate={rate}"
            async for pcm in decoded(response.aiter_bytes(), content_type, self.sample_rate):
                yield pcm
