"""The part of `ringfence doctor` that tries an agent's speech engines. No local engine covers for a service here."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress

from ringfence import RingfenceError
from ringfence.api.actions import Expect
from ringfence.loading.importing import load_agent

from ..audio.pcm import WIDEBAND
from ..call.settings import SpeechSettings
from ..call.speech_engines import SpeechEngines, connect
from ..common.engine_calls import Blocking, explain
from ..stt.paired import Paired, name_of
from ..stt.protocol import Recognizer
from ..tts.voice import Voice

SENTENCE = "Good morning, I would like to ask a question."
Check = Callable[[str], AbstractContextManager[list[str]]]


def check_speech(check: Check, settings: SpeechSettings, reference: str) -> None:
    agent = engines = recognizer = None
    with suppress(RingfenceError):  # the agent's own check says why
        agent = load_agent(reference)
    with ExitStack() as held:
        with check("recognizer") as found:
            engines = held.enter_context(closing(SpeechEngines(settings)))
            connect(loaded := engines.recognizer(agent))
            recognizer = loaded
            found.append(f"{name_of(recognizer)} loads")
        if not engines:
            return
        sound, language = b"", (agent and agent.language) or (recognizer.language if recognizer else "en")
        if not recognizer:  # or the voice would ask it for the language, and fail as it did
            engines.settings = settings.model_copy(update={"language": settings.language or language})
        with check("voice") as found:
            connect(synthesizer := engines.synthesizer(agent))
            for each in filter(None, (engines.local_synthesizer(synthesizer, language), synthesizer)):
                with closing(Voice(each, language, SENTENCE, None, settings.service_timeout)) as voice:
                    sound = voice.apology(WIDEBAND)
                found.insert(0, f"{type(each).__name__} speaks")
        if recognizer and sound:
            with check("hearing") as found:
                found.append(_check_hearing(recognizer, sound))
        for other in agent.languages if agent else ():
            with check(f"language {other}") as found:
                connect(loaded := engines.recognizer(agent, other), synthesizer := engines.synthesizer(agent, other))
                Voice(synthesizer, other, SENTENCE, None, settings.service_timeout).close()
                found.append(f"{name_of(loaded)} loads, and {type(synthesizer).__name__} speaks")


def _check_hearing(recognizer: Recognizer, sound: bytes) -> str:
    chosen, seconds = (recognizer.chosen, recognizer.timeout) if isinstance(recognizer, Paired) else (recognizer, None)
    try:
        recognition = Blocking(Blocking(chosen, seconds).open(False), seconds)
        try:
            recognition.call_if_present("begin", Expect())
            recognition.feed(sound)
            heard = recognition.transcript(Expect()).text
        finally:
            recognition.close()
    except Exception as error:
        raise RingfenceError(f"{name_of(chosen)} failed: {explain(error)}") from None
    if not heard and recognizer.language == "en":
        raise RingfenceError("The recognizer heard no words in the voice. Try another --stt-model or --tts.")
    return f"the voice was heard as {heard!r}"
