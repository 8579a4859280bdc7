"""The speech engines that have a name, and their models for each language."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ringfence import RingfenceError
from ringfence.api.language import language_of, usual_form

from ..common.downloads import ModelUnavailable, fetch_folder
from ..stt.deepgram import DeepgramRecognizer
from ..stt.openai import OpenAIRecognizer
from ..stt.protocol import Recognizer, Vocabulary
from ..stt.wyoming import WyomingRecognizer
from ..tts.cartesia import CartesiaSynthesizer
from ..tts.elevenlabs import ElevenLabsSynthesizer
from ..tts.openai import OpenAISynthesizer
from ..tts.protocol import Synthesizer
from ..tts.wyoming import WyomingSynthesizer
from .settings import SpeechSettings

log = logging.getLogger("ringfence")
VOSK_CURE = "Download a model from alphacephei.com/vosk/models, unzip it, and pass its folder as --stt-model."
# Each engine's own default is English.
VOSK_MODELS = {
    "ca": "ca-0.4", "cs": "cs-0.4-rhasspy", "de": "de-0.15", "eo": "eo-0.42", "es": "es-0.42", "fa": "fa-0.5",
    "fr": "fr-0.22", "hi": "hi-0.22", "it": "it-0.22", "ja": "ja-0.22", "kk": "kz-0.15", "ko": "ko-0.22",
    "nl": "nl-0.22", "pl": "pl-0.22", "pt": "pt-0.3", "ru": "ru-0.22", "sv": "sv-rhasspy-0.15", "tr": "tr-0.3",
    "uk": "uk-v3-small", "uz": "uz-0.22", "vi": "vn-0.4", "zh": "cn-0.22",
}  # fmt: skip
VOSK_FOLDERS = {"kk": "kz"}  # on the hub, where they are not the language's code
PIPER_VOICES = {
    "de": "de_DE-thorsten-medium",
    "es": "es_ES-davefx-medium",
    "es-MX": "es_MX-ald-medium",
    "fr": "fr_FR-siwis-medium",
    "pt": "pt_BR-faber-medium",
    "pt-PT": "pt_PT-tugão-medium",
}


@dataclass(frozen=True)
class Order:
    """What an engine is wanted for."""

    settings: SpeechSettings
    language: str | None  # a tag; with none, a Vosk model's folder tells
    folder: Path | None = None
    voice: str = ""
    first_voice: str = ""  # that of the agent's own language, which a service's voice can keep in any other
    vocabulary: Vocabulary | None = None

    @property
    def code(self) -> str:
        return language_of(self.language or "en")


def _vosk(order: Order) -> Recognizer:
    from ..stt.vosk.engine import Vosk

    folder, code = order.folder, order.code
    try:
        if not folder and code != "en":
            if code not in VOSK_MODELS:
                raise ModelUnavailable(f"There is no default Vosk model for the language {code!r}.")
            name = f"{VOSK_FOLDERS.get(code, code)}/vosk-model-small-{VOSK_MODELS[code]}.zip"
            folder = fetch_folder("rhasspy/vosk-models", name)
        return Vosk(folder, order.language and code, order.vocabulary)
    except ModelUnavailable as error:
        raise ModelUnavailable(f"{error}\n{VOSK_CURE}") from None


def _moonshine(order: Order) -> Recognizer:
    from ..stt.moonshine import Moonshine

    if order.code != "en":
        raise RingfenceError(f"Moonshine hears only English, not {order.language!r}.")
    settings = order.settings
    is_vosks = order.folder == settings.stt_model and "moonshine" not in (settings.stt, settings.local_stt)
    return Moonshine(None if is_vosks else order.folder)


def _auto(order: Order) -> Recognizer:
    try:
        return _vosk(order)
    except ModelUnavailable as error:
        if order.code != "en":
            raise
        log.warning("Vosk's model cannot be had, so Moonshine will listen instead. %s", error)
        return _moonshine(order)


def _pyttsx3(order: Order) -> Synthesizer:
    from ..tts.pyttsx3.engine import Pyttsx3

    return Pyttsx3(order.voice, usual_form(order.language or "en"))


def _piper(order: Order) -> Synthesizer:
    from ..tts.piper import Piper

    voice = order.voice or PIPER_VOICES.get(order.language or "") or PIPER_VOICES.get(order.code, "")
    if not voice and order.code != "en":
        raise RingfenceError(f"There is no default Piper voice for the language {order.code!r}. Name one in --voice.")
    return Piper(voice)


def _recognition_service(adapter: Callable[..., Recognizer]) -> Callable[[Order], Recognizer]:
    def make(order: Order) -> Recognizer:
        settings = order.settings
        return adapter(settings.stt_url, model=settings.stt_service_model, api_key=settings.stt_key)

    return make


def _voice_service(adapter: Callable[..., Synthesizer], is_multilingual: bool = True) -> Callable[[Order], Synthesizer]:
    def make(order: Order) -> Synthesizer:
        settings = order.settings
        voice = order.voice or (order.first_voice if is_multilingual else "")
        return adapter(settings.tts_url, model=settings.tts_service_model, api_key=settings.tts_key, voice=voice)

    return make


RECOGNIZERS: dict[str, Callable[[Order], Recognizer]] = {
    "auto": _auto,
    "vosk": _vosk,
    "moonshine": _moonshine,
    "openai": _recognition_service(OpenAIRecognizer),
    "wyoming": _recognition_service(WyomingRecognizer),
    "deepgram": _recognition_service(DeepgramRecognizer),
}
SYNTHESIZERS: dict[str, Callable[[Order], Synthesizer]] = {
    "pyttsx3": _pyttsx3,
    "piper": _piper,
    "openai": _voice_service(OpenAISynthesizer),
    "wyoming": _voice_service(WyomingSynthesizer, is_multilingual=False),
    "elevenlabs": _voice_service(ElevenLabsSynthesizer),
    "cartesia": _voice_service(CartesiaSynthesizer),
}
