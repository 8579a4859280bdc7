"""Choosing speech engines, for an agent and a language. Each is loaded once, if it is chosen."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ringfence import RingfenceError
from ringfence.api.agent import AgentConfig, Language
from ringfence.api.language import language_of
from ringfence.common.switches import as_switch
from ringfence.loading.importing import load_object
from ringfence.runtime.runtime import Runtime

from ..common.downloads import ModelUnavailable, cache_folder
from ..common.engine_calls import Blocking, is_remote, warm
from ..common.services import Service
from ..listening.detectors import Detectors
from ..listening.endpointing.protocol import TurnDetector
from ..listening.vad.protocol import SpeechDetector
from ..stt.paired import Paired, is_sent_once
from ..stt.protocol import Recognizer, Vocabulary
from ..stt.second_opinion import SecondOpinion
from ..tts.protocol import Synthesizer
from .built_in_engines import RECOGNIZERS, SYNTHESIZERS, Order
from .settings import SpeechSettings

T = TypeVar("T")
log = logging.getLogger("ringfence")
MAX_NAMED_WORDS = 50


class SpeechEngines:
    """A flag beats the agent's choice, which beats a variable. Loading blocks, and is for one thread at a time.

    `language` is a tag such as "pt-BR", by default the agent's own. Only that one gets `--stt-model`. One of its
    `other_languages` gets what its `Language` names, and otherwise the same kinds of engine.
    """

    def __init__(self, settings: SpeechSettings, vocabulary: Vocabulary | None = None) -> None:
        """Vosk loads once instead of twice if it is told the `vocabulary` that it will be fitted to."""
        self.settings, self._vocabulary = settings, vocabulary
        self._detectors = load_detectors(settings)
        self._loaded: dict[object, tuple[object, Any]] = {}

    def recognizer(self, agent: AgentConfig | None = None, language: str | None = None) -> Recognizer:
        """With a local recognizer beside it, if it needs one."""
        chosen = self._chosen_recognizer(agent, language)
        if not (is_remote(chosen) or is_sent_once(chosen)):
            return chosen
        order = self._order(agent, language)
        local = self._local_recognizer(chosen, replace(order, language=order.language or chosen.language))
        return Paired(chosen, local, self.settings.service_timeout)

    def _chosen_recognizer(self, agent: AgentConfig | None, language: str | None) -> Recognizer:
        order = self._order(agent, language)
        return self._recognizer(self._choice("stt", agent, order), order, self._option("stt", agent))

    def _local_recognizer(self, chosen: Recognizer, order: Order) -> Recognizer | None:
        choice = _switch(self.settings.local_stt, "auto")
        if choice == "off":
            return None
        # Moonshine would be no quicker at judging pauses than the recognizer that it was to spare.
        name = "vosk" if choice == "auto" and not is_remote(chosen) else choice
        try:
            return _local("--local-stt", self._recognizer(name, order, "--local-stt"))
        except ModelUnavailable as error:
            if choice != "auto":
                raise
            lost = "a private entry can only be keyed" if is_remote(chosen) else "pauses are judged by sound alone"
            log.warning("There is no local recognizer, so %s. %s", lost, error)
            return None

    def _recognizer(self, choice: object, order: Order, option: str) -> Recognizer:
        recognizer: Recognizer = self._load(choice, replace(order, voice=""), option, Recognizer, RECOGNIZERS)
        return recognizer

    def synthesizer(self, agent: AgentConfig | None = None, language: str | None = None) -> Synthesizer:
        order = self._order(agent, language)
        order = replace(order, language=order.language or self._chosen_recognizer(agent, None).language)
        return self._synthesizer(self._choice("tts", agent, order), order, self._option("tts", agent))

    def local_synthesizer(self, chosen: Synthesizer, language: str) -> Synthesizer | None:
        """What speaks when `chosen` is a service, and fails."""
        choice = _switch(self.settings.local_tts, "pyttsx3")
        if choice == "off" or not is_remote(chosen):
            return None
        return _local("--local-tts", self._synthesizer(choice, Order(self.settings, language), "--local-tts"))

    def spare_synthesizer(self, language: str) -> Synthesizer:
        return self._synthesizer("pyttsx3", Order(self.settings, language), "--tts")

    def _synthesizer(self, choice: object, order: Order, option: str) -> Synthesizer:
        order = replace(order, language=order.language or "en", folder=None, vocabulary=None)
        synthesizer: Synthesizer = self._load(choice, order, option, Synthesizer, SYNTHESIZERS)
        return synthesizer

    def detectors(self, agent: AgentConfig | None = None) -> Detectors:
        """Only Vosk gets a second opinion unasked."""
        is_vosk = self._choice("stt", agent, self._order(agent, None)) in ("auto", "vosk")
        is_unasked = _switch(self.settings.second_stt, "auto") == "auto"
        return replace(self._detectors, second_opinion=None) if is_unasked and not is_vosk else self._detectors

    def _order(self, agent: AgentConfig | None, language: str | None) -> Order:
        settings = self.settings
        own, other = (agent and agent.language) or settings.language, _other(agent, language)
        if other:
            folder = Path(other.stt_model).expanduser() if other.stt_model else None
            return Order(settings, language, folder, other.voice, "" if other.tts else settings.voice)
        if language and language_of(language) != language_of(own or self._chosen_recognizer(agent, None).language):
            return Order(settings, language, first_voice=settings.voice)
        return Order(settings, own, settings.stt_model, settings.voice, vocabulary=self._vocabulary)

    def _option(self, kind: str, agent: AgentConfig | None) -> str:
        is_agents = getattr(agent, kind, None) is not None and not self.settings.is_flag(kind)
        return f"The agent's `{kind}`" if is_agents else f"--{kind}"

    def _choice(self, kind: str, agent: AgentConfig | None, order: Order) -> object:
        choice = getattr(_other(agent, order.language), kind, None)
        if choice is None and not self.settings.is_flag(kind):
            choice = getattr(agent, kind, None)
        return getattr(self.settings, kind) if choice is None else choice

    def _load(
        self, choice: object, order: Order, option: str, protocol: type, built_in: Mapping[str, Callable[[Order], Any]]
    ) -> Any:
        language = order.code if choice in ("auto", "vosk") else order.language  # its models know no regions
        key = (protocol, choice if isinstance(choice, str) else id(choice), language, order.folder, order.voice)
        if key not in self._loaded:
            if not isinstance(choice, str):
                engine = _made(option, choice, protocol)
            elif choice in built_in:
                engine = built_in[choice](order)
            else:
                engine = _plug_in(option, choice, protocol, ", ".join(built_in))
            if order.language and hasattr(engine, "with_language"):
                engine = engine.with_language(order.language)
            self._loaded[key] = choice, engine  # the choice is kept, so that its id stays its own
        return self._loaded[key][1]

    def close(self) -> None:
        for engine in {id(engine): engine for _, engine in self._loaded.values()}.values():
            Blocking(engine).call_if_present("close")


def _other(agent: AgentConfig | None, language: str | None) -> Language | None:
    return agent.languages.get(language) if agent and language else None


def _switch(value: str, if_on: str) -> str:
    return {True: if_on, False: "off", None: value}[as_switch(value)]


def _local(option: str, engine: T) -> T:
    if is_remote(engine):
        raise RingfenceError(f"{option} must name an engine that runs here, and {type(engine).__name__} is remote.")
    return engine


def _made(option: str, choice: object, protocol: type) -> Any:
    """Workers import the agent too, so an engine that is slow to make is given as a function that makes it."""
    is_maker = isinstance(choice, type) or not isinstance(choice, protocol)
    engine = choice() if is_maker and callable(choice) else choice
    if not isinstance(engine, protocol):
        kinds = f"a {protocol.__name__}, its name, or a function that makes one"
        raise RingfenceError(f"{option} must be {kinds}; not a {type(engine).__name__}.")
    return engine


def connect(*engines: object) -> None:
    """Refuses a service that lacks its key, and has the others connect."""
    for engine in (each.chosen if isinstance(each, Paired) else each for each in engines):
        if isinstance(engine, Service):
            engine.check_key()
        warm(engine)


def vocabulary_of(*runtimes: Runtime) -> Vocabulary:
    examples = [phrase for runtime in runtimes for phrase in runtime.agent.vocabulary]
    keywords = [phrase for runtime in runtimes for phrase in runtime.rollout.chain.listen_for]
    return Vocabulary(tuple(examples), tuple(keywords))


@contextmanager
def shared_engines(runtimes: Sequence[Runtime], settings: SpeechSettings) -> Iterator[dict[Runtime, SpeechEngines]]:
    """One set for the agents of each language. `--stt-model` and `--voice` are for the first agent's language."""
    languages = {runtime: language_of(runtime.agent.language or settings.language or "en") for runtime in runtimes}
    with ExitStack() as held:
        engines: dict[str, SpeechEngines] = {}
        for language in dict.fromkeys(languages.values()):
            vocabulary = vocabulary_of(*(runtime for runtime in runtimes if languages[runtime] == language))
            first_voice_stays = settings.tts not in ("pyttsx3", "piper", "wyoming")  # as it speaks any language
            others = {"stt_model": None, "voice": settings.voice * first_voice_stays}
            own = settings.model_copy(update=others) if engines else settings
            engines[language] = held.enter_context(closing(SpeechEngines(own, vocabulary)))
        yield {runtime: engines[language] for runtime, language in languages.items()}


def fitted_to(recognizer: Recognizer, vocabulary: Vocabulary) -> Recognizer:
    """The recognizer for one agent. It is said now which of its words that will never hear."""
    if isinstance(recognizer, Paired):
        local = recognizer.local and _with_vocabulary(recognizer.local, vocabulary)
        return recognizer.with_engines(fitted_to(recognizer.chosen, vocabulary), local)
    fitted = _with_vocabulary(recognizer, vocabulary)
    if unknown := Blocking(fitted).call_if_present("unknown_words", [*vocabulary.examples, *vocabulary.keywords]):
        named = ", ".join(unknown[:MAX_NAMED_WORDS]) + ", and more" * (len(unknown) > MAX_NAMED_WORDS)
        log.warning("The recognizer cannot hear these words, so list what they sound like as well: %s", named)
    return fitted


def _with_vocabulary(recognizer: Recognizer, vocabulary: Vocabulary) -> Recognizer:
    return Blocking(recognizer).call_if_present("with_vocabulary", vocabulary) or recognizer


def load_detectors(settings: SpeechSettings) -> Detectors:
    vad, turn, ours = settings.vad, settings.turn_detector, Detectors()
    return Detectors(
        ours.speech if vad == "energy" else _plug_in("--vad", vad, SpeechDetector, "energy"),
        ours.turn if turn == "rules" else _plug_in("--turn-detector", turn, TurnDetector, "rules"),
        load_second_opinion(settings),
    )


def load_second_opinion(settings: SpeechSettings) -> SecondOpinion | None:
    """Unless it is asked for by name, Moonshine is loaded only once it is needed."""
    choice = _switch(settings.second_stt, "auto")
    if choice == "off":
        return None
    if choice == "auto":
        return SecondOpinion(_moonshine_base, _has_moonshine_base)
    built_in = "auto, moonshine, off"
    second = _moonshine_base() if choice == "moonshine" else _plug_in("--second-stt", choice, Recognizer, built_in)
    timeout = settings.service_timeout if is_remote(second) else None
    return SecondOpinion(lambda: second, language=second.language, service_timeout=timeout)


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
