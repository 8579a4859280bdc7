"""The recognizers and voices of the languages that a call may switch to. All calls share them."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Generic, TypeVar

from ..common.engine_calls import explain, on_new_thread
from ..stt.protocol import Recognizer
from ..tts.voice import Voice

T = TypeVar("T")
log = logging.getLogger("ringfence")
VOICE_WAIT_S, RECOGNIZER_WAIT_S, SPARE_VOICE_WAIT_S = 2.0, 5.0, 10.0


class _Loads(Generic[T]):
    """One kind of engine, each loaded on a thread of its own, since it may have to be downloaded."""

    def __init__(self, kind: str, load: Callable[[str], T]) -> None:
        self.by_language: dict[str, Future[T]] = {}
        self._kind, self._load = kind, load

    def load_now(self, language: str) -> None:
        self.by_language[language] = done = Future[T]()
        done.set_result(self._load(language))

    def start(self, language: str, again: bool = False) -> Future[T]:
        """`again` if it has failed before."""
        loading = self.by_language.get(language)
        if not loading or (again and loading.done() and loading.exception()):
            self.by_language[language] = loading = on_new_thread(self._load_and_report, language)
        return loading

    def _load_and_report(self, language: str) -> T:
        try:
            return self._load(language)
        except Exception as error:
            log.error("There is no %s for the language %r: %s", self._kind, language, explain(error))
            raise

    async def get(self, language: str, seconds: float) -> T | None:
        """None if it has failed, or takes longer."""
        if not (loading := self.start(language)).done() and seconds:
            waiting = asyncio.wrap_future(loading)
            try:
                await asyncio.wait([waiting], timeout=seconds)
            finally:
                waiting.cancel()  # which does not stop the thread
        return loading.result() if loading.done() and not loading.exception() else None


def _close_if_loaded(loading: Future[Voice]) -> None:
    if not loading.exception():
        loading.result().close()


class OtherLanguages:
    """Those that the agent declares are loaded at start-up, and any other when a call first asks for it."""

    def __init__(
        self,
        load_recognizer: Callable[[str], Recognizer],
        load_voice: Callable[[str], Voice],
        load_spare_voice: Callable[[str], Voice],
    ) -> None:
        self._recognizers, self._voices = _Loads("recognizer", load_recognizer), _Loads("voice", load_voice)
        self._spare_voices = _Loads("spare voice", load_spare_voice)

    def load(self, languages: Iterable[str]) -> None:
        """It blocks, and raises if one cannot be had."""
        for language in languages:
            self._recognizers.load_now(language)
            self._voices.load_now(language)

    def prepare(self, language: str) -> None:
        """A call has switched to it."""
        if language not in self._recognizers.by_language:
            log.warning("Loading %r in mid-call. List it in `other_languages` to load it at start-up.", language)
        self._recognizers.start(language, again=True)
        self._voices.start(language, again=True)

    async def recognizer(self, language: str) -> Recognizer | None:
        return await self._recognizers.get(language, RECOGNIZER_WAIT_S)

    async def voice(self, language: str) -> Voice:
        """A spare one speaks while the chosen one is slow to load, or if it cannot be had."""
        seconds = 0 if language in self._spare_voices.by_language else VOICE_WAIT_S
        if voice := await self._voices.get(language, seconds) or await self._spare_voices.get(
            language, SPARE_VOICE_WAIT_S
        ):
            return voice
        raise LookupError("there is no voice for the language")

    def close(self) -> None:
        for loading in (*self._voices.by_language.values(), *self._spare_voices.by_language.values()):
            loading.add_done_callback(_close_if_loaded)
