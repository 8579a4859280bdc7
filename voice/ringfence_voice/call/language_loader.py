"""Loads what an agent hears and speaks each language with. Every method blocks."""

import logging

from ringfence import Language
from ringfence.api.language import language_of, usual_form
from ringfence.api.phrases import built_in
from ringfence.runtime.runtime import Runtime

from ..language.speakable.lexicon import Lexicon
from ..stt.protocol import Recognizer
from ..tts.protocol import Synthesizer
from ..tts.voice import Voice
from .speech_engines import SpeechEngines, connect, fitted_to, vocabulary_of

log = logging.getLogger("ringfence")


class LanguageLoader:
    def __init__(self, engines: SpeechEngines, runtime: Runtime) -> None:
        self._engines, self._agent, self._vocabulary = engines, runtime.agent, vocabulary_of(runtime)
        self.first_recognizer = self.recognizer(None)
        self.first = usual_form(self._agent.language or engines.settings.language or self.first_recognizer.language)

    def recognizer(self, language: str | None) -> Recognizer:
        recognizer = fitted_to(self._engines.recognizer(self._agent, language), self._vocabulary)
        connect(recognizer)
        return recognizer

    def voice(self, language: str) -> Voice:
        """It must be closed."""
        synthesizer = self._engines.synthesizer(self._agent, None if language == self.first else language)
        connect(synthesizer)
        return self._voice(synthesizer, language)

    def spare_voice(self, language: str) -> Voice:
        """One that needs no download."""
        return self._voice(self._engines.spare_synthesizer(language), language)

    def _voice(self, synthesizer: Synthesizer, language: str) -> Voice:
        agent, engines = self._agent, self._engines
        apology = agent.phrases_in(language, self.first).apology
        if apology == built_in("apology") and language_of(language) not in ("en", ""):
            log.warning("The apology in %r is in English. Give the agent `phrases` in that language.", language)
        lexicon = Lexicon({**agent.pronounce, **agent.languages.get(language, Language()).pronounce}, agent.spell)
        local = engines.local_synthesizer(synthesizer, language)
        return Voice(synthesizer, language, apology, local, engines.settings.service_timeout, lexicon)
