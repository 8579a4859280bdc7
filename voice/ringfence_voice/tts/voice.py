"""What calls speak with: text as it is said, the sentences that recur, the apology, and a service's local voice."""

import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from ringfence import RingfenceError

from ..audio.pcm import Samples, resample, to_pcm
from ..common.engine_calls import ENGINE_TIMEOUT_S, explain, on_new_thread, warm
from ..language.speakable import speakable, warm_up
from ..language.speakable.lexicon import Lexicon
from .protocol import Synthesizer
from .renderer import Renderer

log = logging.getLogger("ringfence")
CACHE_BYTES = 8 << 20


class Context(NamedTuple):
    """What bears on how a text is read, besides the text."""

    before: str = ""  # the start of its sentence, if that was said apart
    spelled: Lexicon | None = None  # what the call has asked to have spelled


NO_CONTEXT = Context()


class Voice:
    def __init__(
        self,
        synthesizer: Synthesizer,
        language: str,
        apology: str,
        local: Synthesizer | None = None,
        service_timeout: float = ENGINE_TIMEOUT_S,
        lexicon: Lexicon | None = None,
    ) -> None:
        """Renders the apology now, so that it can be spoken whatever breaks later."""
        self.synthesizer, self.has_local = synthesizer, local is not None
        self._language, self._lexicon = language, lexicon
        self._renderers = [Renderer(each, service_timeout) for each in (synthesizer, local) if each is not None]
        self._cache: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._cached_bytes = 0
        self._apologies: dict[int, bytes] = {}
        self._apology, self._apology_rate = self._calibrate(self.spoken(apology))
        self.apology_text = apology
        on_new_thread(warm_up, language)

    def spoken(self, text: str, context: Context = NO_CONTEXT) -> str:
        """What the synthesizer is given for it."""
        return speakable(text, self._language, list(filter(None, (context.spelled, self._lexicon))), context.before)

    def _calibrate(self, apology: str) -> tuple[Samples, int]:
        sounds = []
        for renderer in self._renderers:
            try:
                sounds.append((renderer.calibrate(apology), renderer.synthesizer.sample_rate))
            except Exception as error:
                if renderer is self._renderers[-1]:
                    self.close()
                    raise RingfenceError(f"The voice cannot speak the apology: {explain(error)}") from None
                log.warning("The voice service failed, so the local voice speaks until it works: %s", explain(error))
        return sounds[0]

    def apology(self, rate: int) -> bytes:
        if rate not in self._apologies:
            self._apologies[rate] = to_pcm(resample(self._apology, self._apology_rate, rate))
        return self._apologies[rate]

    def warm(self) -> None:
        """A reply will soon be needed."""
        warm(self.synthesizer)

    async def render(
        self, text: str, rate: int, locally: bool = False, context: Context = NO_CONTEXT
    ) -> AsyncGenerator[bytes, None]:
        """Closing this stops the synthesizer."""
        spoken, whole = self.spoken(text, context), bytearray()
        key = (spoken, rate)
        if key in self._cache and not locally:
            self._cache.move_to_end(key)
            yield self._cache[key]
        elif spoken:
            async with aclosing(self._renderers[-1 if locally else 0].render(spoken, rate)) as pieces:
                async for piece in pieces:
                    whole += piece
                    yield piece
            if not locally:
                self._remember(key, bytes(whole))

    def _remember(self, key: tuple[str, int], pcm: bytes) -> None:
        if key not in self._cache and pcm:
            self._cache[key] = pcm
            self._cached_bytes += len(pcm)
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1])

    def close(self) -> None:
        for renderer in self._renderers:
            renderer.close()
