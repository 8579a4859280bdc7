"""What all the calls of one agent share."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

from ringfence.runtime.runtime import Runtime

from ..listening.detectors import Detectors
from ..stt.protocol import Recognizer
from ..tts.voice import Voice
from .audience import Watcher
from .other_languages import OtherLanguages


@dataclass(frozen=True)
class Parts:
    runtime: Runtime
    recognizer: Recognizer
    detectors: Detectors
    decoding: Executor
    voice: Voice
    record_to: Path | None
    allow_dial: tuple[str, ...]  # prefixes to which a model or a tool may transfer
    language: str = "en"  # of that recognizer and that voice
    others: OtherLanguages | None = None
    watchers: list[Watcher] = field(default_factory=list)  # are told more than the caller
    agents: dict[str, "Parts"] = field(default_factory=dict, repr=False, compare=False)  # to hand off to, by name

    def prepare(self, language: str) -> None:
        if others := self._others_for(language):
            others.prepare(language)

    async def recognizer_for(self, language: str) -> Recognizer | None:
        return await others.recognizer(language) if (others := self._others_for(language)) else self.recognizer

    async def voice_for(self, language: str) -> Voice:
        return await others.voice(language) if (others := self._others_for(language)) else self.voice

    def _others_for(self, language: str) -> OtherLanguages | None:
        return None if language == self.language else self.others
