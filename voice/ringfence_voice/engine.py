"""Loads an agent and its speech engines, and keeps count of the calls that use them."""

import asyncio
import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing

from ringfence.runtime import Runtime
from ringfence.session import Party
from ringfence.tasks import Tasks

from .call import Call, Parts
from .line import Clock, Line
from .settings import SpeechSettings
from .speech.engines import load_recognizer, load_synthesizer
from .speech.voice import Voice


class Engine:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.calls: set[Call] = set()
        self._running = Tasks()

    def answer(self, line: Line, party: Party, clock: Clock | None = None) -> Call:
        call = Call(self.parts, line, party, clock or asyncio.get_running_loop())
        self.calls.add(call)
        self._running.start(call.run()).add_done_callback(lambda _: self.calls.discard(call))
        return call

    async def hang_up_all(self) -> None:
        for call in self.calls:
            call.hang_up("server stopped")
        await self._running.wait()


@asynccontextmanager
async def open_engine(reference: str, settings: SpeechSettings) -> AsyncIterator[Engine]:
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(aclosing(Runtime(reference)))
        recognizer = load_recognizer(settings)
        synthesizer = load_synthesizer(settings, recognizer.language)
        voice = stack.enter_context(closing(Voice(synthesizer, recognizer.language, runtime.agent.phrases.apology)))
        await runtime.start()
        decoding = stack.enter_context(ThreadPoolExecutor(usable_cores() + 1, "recognition"))
        engine = Engine(Parts(runtime, recognizer, decoding, voice))
        stack.push_async_callback(engine.hang_up_all)
        yield engine


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
