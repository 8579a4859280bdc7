"""Choosing speech engines by name. Each is imported only if it is chosen."""

import logging
from typing import Any

from ringfence import RingfenceError
from ringfence.common.switches import as_switch
from ringfence.loading.importing import load_object
from ringfence.runtime.runtime import Runtime

from ..common.downloads import ModelUnavailable, cache_folder
from ..listening.detectors import Detectors
from ..listening.endpointing.protocol import TurnDetector
from ..listening.vad.protocol import SpeechDetector
from ..stt.protocol import Recognizer, Vocabulary
from ..stt.second_opinion import SecondOpinion
from ..tts.protocol import Synthesizer
from .settings import SpeechSettings

log = logging.getLogger("ringfence")
MAX_NAMED_WORDS = 50
VOSK_CURE = "Download a model from alphacephei.com/vosk/models, unzip it, and pass its folder as --stt-model."


def load_recognizer(settings: SpeechSettings, vocabulary: Vocabulary | None = None) -> Recognizer:
    if settings.stt in ("auto", "vosk"):
        from ..stt.vosk.engine import Vosk

        try:
            return Vosk(settings.stt_model, settings.language, vocabulary)
        except ModelUnavailable as error:
            if settings.stt == "vosk":
                raise RingfenceError(f"{error}\n{VOSK_CURE}") from None
            log.warning("Vosk's model cannot be had, so Moonshine will listen instead. %s %s", error, VOSK_CURE)
    elif settings.stt != "moonshine":
        recognizer: Recognizer = _plug_in("--stt", settings.stt, Recognizer, "auto, vosk, moonshine")
        return recognizer
    from ..stt.moonshine import Moonshine

    return Moonshine(settings.stt_model)


def vocabulary_of(runtime: Runtime) -> Vocabulary:
    return Vocabulary(tuple(runtime.agent.vocabulary), tuple(runtime.rollout.chain.listen_for))


def fitted_to(recognizer: Recognizer, vocabulary: Vocabulary) -> Recognizer:
    """The recognizer for one agent. It is said now which of its words that will never hear."""
    fitted: Recognizer = getattr(recognizer, "with_vocabulary", lambda _: recognizer)(vocabulary)
    phrases = [*vocabulary.examples, *vocabulary.keywords]
    if unknown := fitted.unknown_words(phrases) if hasattr(fitted, "unknown_words") else []:
        named = ", ".join(unknown[:MAX_NAMED_WORDS]) + ", and more" * (len(unknown) > MAX_NAMED_WORDS)
        log.warning("The recognizer cannot hear these words, so list what they sound like as well: %s", named)
    return fitted


def load_synthesizer(settings: SpeechSettings, language: str) -> Synthesizer:
    if settings.tts == "pyttsx3":
        from ..tts.pyttsx3.engine import Pyttsx3

        return Pyttsx3(settings.voice, language)
    if settings.tts == "piper":
        from ..tts.piper import Piper

        return Piper(settings.voice)
    synthesizer: Synthesizer = _plug_in("--tts", settings.tts, Synthesizer, "pyttsx3, piper")
    return synthesizer


def load_detectors(settings: SpeechSettings) -> Detectors:
    vad, turn, ours = settings.vad, settings.turn_detector, Detectors()
    return Detectors(
        ours.speech if vad == "energy" else _plug_in("--vad", vad, SpeechDetector, "energy"),
        ours.turn if turn == "rules" else _plug_in("--turn-detector", turn, TurnDetector, "rules"),
        load_second_opinion(settings),
    )


def load_second_opinion(settings: SpeechSettings) -> SecondOpinion | None:
    """Unless it is asked for by name, Moonshine is loaded only once it is needed."""
    choice = {True: "auto", False: "off", None: settings.second_stt}[as_switch(settings.second_stt)]
    if choice == "off" or (choice == "auto" and settings.stt not in ("auto", "vosk")):
        return None
    if choice == "auto":
        return SecondOpinion(_moonshine_base, _has_moonshine_base)
    built_in = "auto, moonshine, off"
    second = _moonshine_base() if choice == "moonshine" else _plug_in("--second-stt", choice, Recognizer, built_in)
    return SecondOpinion(lambda: second, language=second.language)


def _moonshine_base() -> Recognizer:
    from ..stt.moonshine import BASE, Moonshine

    return Moonshine(model=BASE)


def _has_moonshine_base() -> bool:
    from ..stt.moonshine import BASE, FILES

    return all((cache_folder() / BASE / name).is_file() for name in FILES)


def _plug_in(option: str, reference: str, protocol: type, built_in: str) -> Any:
    if ":" not in reference:
        raise RingfenceError(f"{option} must be one of {built_in}, or file.py:name for your own; not {reference!r}.")
    return load_object(reference, protocol, protocol.__name__)
