"""Works out what was audible from the sound that left the line, not from the engine's own account of it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cache
from typing import NamedTuple

from ..call.other_languages import OtherLanguages
from ..call.speaker import first_words
from ..tts.voice import NO_CONTEXT, Context, Voice

PROBE_BYTES = 480


class Rendering(NamedTuple):
    text: str
    spoken: str  # as the synthesizer was given it
    sound: bytearray


class WatchedVoice(Voice):
    """Shares a voice, and keeps each text that one call rendered with its sound."""

    def __init__(self, shared: Voice, renderings: list[Rendering]) -> None:
        self._renderings = renderings
        self._shared, self.has_local = shared, shared.has_local
        self._broken: bytearray | None = None  # the latest rendering, unless it came to its end

    def apology(self, rate: int) -> bytes:
        pcm = self._shared.apology(rate)
        text = self._shared.apology_text
        self._renderings.append(Rendering(text, self._shared.spoken(text), bytearray(pcm)))
        return pcm

    def warm(self) -> None:
        self._shared.warm()

    async def render(
        self, text: str, rate: int, locally: bool = False, context: Context = NO_CONTEXT
    ) -> AsyncGenerator[bytes, None]:
        if locally and self._broken is not None:
            self._broken.clear()  # this takes its place
        sound = bytearray()
        self._renderings.append(Rendering(text, self._shared.spoken(text, context), sound))
        self._broken = sound
        async with aclosing(self._shared.render(text, rate, locally, context)) as pieces:
            async for piece in pieces:
                sound += piece
                yield piece
        self._broken = None


class WatchedLanguages(OtherLanguages):
    def __init__(self, shared: OtherLanguages, renderings: list[Rendering]) -> None:
        vars(self).update(vars(shared))
        self._watch = cache(lambda voice: WatchedVoice(voice, renderings))

    async def voice(self, language: str) -> Voice:
        return self._watch(await super().voice(language))


def audible_text(renderings: list[Rendering], played: bytes) -> str:
    """The words of each rendering whose samples are really in `played`."""
    heard, cursor = [], 0
    for text, _, sound in renderings:
        offsets = range(0, len(sound) - PROBE_BYTES, PROBE_BYTES)
        probes = [(at, probe) for at in offsets if len(set(probe := bytes(sound[at : at + PROBE_BYTES]))) > 64]
        reached, misses = -1, 0
        for index, (_, probe) in enumerate(probes):
            if (found := played.find(probe, cursor)) >= 0:
                reached, cursor, misses = index, found + 1, 0
            elif (misses := misses + 1) > 2:  # a pause may have cut through one or two
                break
        if reached >= 0:
            heard.append(text if reached >= len(probes) - 2 else first_words(text, probes[reached][0] / len(sound)))
    return " ".join(filter(None, heard))
