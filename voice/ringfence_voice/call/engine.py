"""Loads an agent and its speech engines, and keeps count of the calls that use them."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing, asynccontextmanager, closing
from pathlib import Path

from ringfence import OpenAIModel
from ringfence.api.language import language_of
from ringfence.api.model import Model
from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.runtime.runtime import Runtime

from ..stt.paired import ENGINE_THREADS
from ..stt.protocol import Recognizer
from ..tts.voice import Voice
from .active_call import ActiveCall, Parts
from .line import Clock, Line
from .recording import prepare_folder
from .settings import SpeechSettings
from .speech_engines import SpeechEngines, connect, fitted_to, vocabulary_of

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


def load_language(engines: SpeechEngines, runtime: Runtime, language: str | None = None) -> tuple[Recognizer, Voice]:
    """What an agent hears and speaks a language with, by default its own. It blocks, and the voice must be closed."""
    agent = runtime.agent
    recognizer = fitted_to(engines.recognizer(agent, language), vocabulary_of(runtime))
    language = language or agent.language or recognizer.language
    synthesizer = engines.synthesizer(agent, language)
    connect(recognizer, synthesizer)
    local, timeout = engines.local_synthesizer(synthesizer, language), engines.settings.service_timeout
    return recognizer, Voice(synthesizer, language_of(language), agent.phrases.apology, local, timeout)


@asynccontextmanager
async def run_engine(
    runtime: Runtime,
    engines: SpeechEngines,
    record_to: Path | None,
    allow_dial: tuple[str, ...] = ANY_NUMBER,
) -> AsyncIterator[Engine]:
    if record_to:
        prepare_folder(record_to)
    recognizer, voice = await asyncio.to_thread(load_language, engines, runtime)
    decoding = ThreadPoolExecutor(getattr(recognizer, "threads", ENGINE_THREADS), "recognition")
    detectors = engines.detectors(runtime.agent)
    with closing(voice):
        engine = Engine(Parts(runtime, recognizer, detectors, decoding, voice, record_to, allow_dial))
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
    allow_dial: tuple[str, ...] = ANY_NUMBER,
    meanwhile: Callable[[], object] = lambda: None,
) -> AsyncIterator[Engine]:
    async with aclosing(Runtime.load(reference, store_url)) as runtime:
        runtime.agent.model = model or runtime.agent.model

        def load_the_rest() -> None:
            meanwhile()
            runtime.store.open()
            if isinstance(runtime.agent.model, OpenAIModel):
                importlib.import_module("openai")

        # The models load mostly outside the GIL, so libraries can be imported at the same time.
        with ExitStack() as held:
            with ThreadPoolExecutor(1) as loader:
                loader.submit(load_the_rest)
                engines = held.enter_context(closing(SpeechEngines(settings, vocabulary_of(runtime))))
                engines.recognizer(runtime.agent)
                engines.synthesizer(runtime.agent)
            await runtime.start()
            async with run_engine(runtime, engines, settings.record, allow_dial) as engine:
                yield engine
