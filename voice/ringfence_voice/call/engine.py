"""Loads an agent and its speech engines, and keeps count of the calls that use them."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from pathlib import Path

from ringfence import OpenAIModel
from ringfence.api.model import Model
from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.runtime.runtime import Runtime

from ..stt.paired import ENGINE_THREADS
from .active_call import ActiveCall, Parts
from .language_loader import LanguageLoader
from .line import Clock, Line
from .other_languages import OtherLanguages
from .recording import prepare_folder
from .settings import SpeechSettings
from .speech_engines import SpeechEngines, shared_engines

ANY_NUMBER = ("+",)  # for a line that is only simulated


class Engine:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.calls: set[ActiveCall] = set()
        self._running = Tasks()

    def answer(self, line: Line, party: Party, clock: Clock | None = None) -> ActiveCall:
        call = ActiveCall(self.parts, line, party, clock or asyncio.get_running_loop())
        self.calls.add(call)
        self._running.start(call.run()).add_done_callback(lambda _: self.calls.discard(call))
        return call

    async def hang_up_all(self) -> None:
        for call in self.calls:
            call.hang_up("server stopped")
        await self._running.wait()


@asynccontextmanager
async def run_engine(
    runtime: Runtime,
    engines: SpeechEngines,
    record_to: Path | None,
    allow_dial: tuple[str, ...] = ANY_NUMBER,
) -> AsyncIterator[Engine]:
    if record_to:
        prepare_folder(record_to)
    loader = await asyncio.to_thread(LanguageLoader, engines, runtime)
    others = OtherLanguages(loader.recognizer, loader.voice, loader.spare_voice)
    recognizer, language = loader.first_recognizer, loader.first
    with closing(await asyncio.to_thread(loader.voice, language)) as voice, closing(others):
        await asyncio.to_thread(others.load, [each for each in runtime.agent.languages if each != language])
        decoding = ThreadPoolExecutor(getattr(recognizer, "threads", ENGINE_THREADS), "recognition")
        detectors = engines.detectors(runtime.agent)
        engine = Engine(Parts(runtime, recognizer, detectors, decoding, voice, record_to, allow_dial, language, others))
        try:
            yield engine
        finally:
            await engine.hang_up_all()
            decoding.shutdown(wait=False)


@asynccontextmanager
async def open_engine(
    reference: str,
    settings: SpeechSettings,
    store_url: str | None = None,
    *,
    model: Model | None = None,
) -> AsyncIterator[Engine]:
    async with aclosing(Runtime.load(reference, store_url)) as runtime:
        runtime.agent.model = model or runtime.agent.model
        async with run_engines([runtime], settings) as (engine,):
            yield engine


@asynccontextmanager
async def run_engines(
    runtimes: Sequence[Runtime],
    settings: SpeechSettings,
    allow_dial: tuple[str, ...] = ANY_NUMBER,
    meanwhile: Callable[[], object] = lambda: None,
) -> AsyncIterator[list[Engine]]:
    """Starts the agents, with speech engines that they share."""

    def load_the_rest() -> None:
        meanwhile()
        for runtime in runtimes:
            runtime.store.open()
            if isinstance(runtime.agent.model, OpenAIModel):
                importlib.import_module("openai")

    async with AsyncExitStack() as held:
        # The models load mostly outside the GIL, so libraries can be imported at the same time.
        with ThreadPoolExecutor(1) as loader:
            loader.submit(load_the_rest)
            speech = held.enter_context(shared_engines(runtimes, settings))
            for runtime, each in speech.items():
                each.recognizer(runtime.agent)
                each.synthesizer(runtime.agent)
        engines = []
        for runtime, each in speech.items():
            await runtime.start()
            engines.append(await held.enter_async_context(run_engine(runtime, each, settings.record, allow_dial)))
        for engine in engines:
            engine.parts.agents.update({each.parts.runtime.agent.name: each.parts for each in engines})
        yield engines
