"""A Chat Completions server that stands in for a language model."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from ringfence.models.running import TRIAL_WORDS
from ringfence_voice.testing.load import stand_in_model


class Model:
    def __init__(self, sentences: int = 1, word_s: float = 0.0) -> None:
        self.asked: list[str] = []  # for each request, all that the caller had said
        self._sentences, self._word_s = sentences, word_s

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = web.Application()
        app.add_routes([web.post("/v1/chat/completions", self._answer)])
        await (runner := web.AppRunner(app, shutdown_timeout=1)).setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        messages = (await request.json())["messages"]
        said = " ".join(message["content"] for message in messages if message["role"] == "user")
        if said != TRIAL_WORDS:  # Ringfence checks its model when no caller is asking
            self.asked.append(said)
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):  # an interruption drops the request
            await stream.prepare(request)
            for word in " ".join(stand_in_model(messages) for _ in range(self._sentences)).split():
                await asyncio.sleep(self._word_s)
                await stream.write(_event({"role": "assistant", "content": f"{word} "}))
            await stream.write(_event({}, "stop") + b"data: [DONE]\n\n")
        return stream


def _event(delta: dict[str, str], finish: str | None = None) -> bytes:
    chunk = {"id": "stand-in", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()
