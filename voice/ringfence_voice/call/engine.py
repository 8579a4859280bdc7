"""Loads an agent and its speech engines, and keeps count of the calls that use them."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, closing, contextmanager
from pathlib import Path

from ringfence import OpenAIModel
from ringfence.api.model import Model
from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.runtime.runtime import Runtime

from ..listening.detectors import Detectors
from ..stt.protocol import Recognizer, Vocabulary
from ..tts.protocol import Synthesizer
from ..tts.voice import Voice
from .active_call import ActiveCall, Parts
from .line import Clock, Line
from .recording import prepare_folder
from .settings import SpeechSettings
from .speech_engines import fitted_to, load_detectors, load_recognizer, load_synthesizer, vocabulary_of

ANY_NUMBER = ("+",)  # for a line that is only simulated
DEFAULT_THREADS = 32  # for a recognizer that does not say, and may be waiting on a network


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


@contextmanager
def open_speech(
    settings: SpeechSettings, meanwhile: Callable[[], object] = lambda: None, vocabulary: Vocabulary | None = None
) -> Iterator[tuple[Recognizer, Synthesizer, Detectors]]:
    """The models load mostly outside the GIL, so `meanwhile` can import libraries at the same time."""
    with ThreadPoolExecutor(1) as loader:
        loader.submit(meanwhile)
        detectors, recognizer = load_detectors(settings), load_recognizer(settings, vocabulary)
        synthesizer = load_synthesizer(settings, recognizer.language)
    try:
        yield recognizer, synthesizer, detectors
    finally:
        if close := getattr(synthesizer, "close", None):
            close()


@asynccontextmanager
async def run_engine(
    runtime: Runtime,
    recognizer: Recognizer,
    synthesizer: Synthesizer,
    detectors: Detectors,
    record_to: Path | None,
    allow_dial: tuple[str, ...] = ANY_NUMBER,
) -> AsyncIterator[Engine]:
    if record_to:
        prepare_folder(record_to)
    recognizer = await asyncio.to_thread(fitted_to, recognizer, vocabulary_of(runtime))
    decoding = ThreadPoolExecutor(getattr(recognizer, "threads", DEFAULT_THREADS), "recognition")
    with closing(Voice(synthesizer, recognizer.language, runtime.agent.phrases.apology)) as voice:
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

        with open_speech(settings, load_the_rest, vocabulary_of(runtime)) as speech:
            await runtime.start()
            async with run_engine(runtime, *speech, settings.record, allow_dial) as engine:
                yield engine
