from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from ringfence.common.switches import as_switch

from ..common.settings import Secret, Settings


def _folder_or_off(value: object) -> object:
    if isinstance(value, str) and (is_on := as_switch(value.strip() or "off")) is not None:
        if is_on:
            raise ValueError("it takes a folder")
        return None
    return value


Folder = Annotated[Annotated[Path, AfterValidator(Path.expanduser)] | None, BeforeValidator(_folder_or_off)]


class SpeechSettings(Settings):
    """Speech"""

    stt: str = Field(
        "auto", description="recognizer: auto, vosk, moonshine, openai, wyoming, deepgram, or file.py:name"
    )
    stt_model: Folder = Field(None, description="folder of the local recognizer's model")
    stt_url: str = Field("", description="the recognition service's URL, if not its vendor's")
    stt_service_model: str = Field("", description="the recognition service's model, by name")
    stt_key: Secret = Field("", description="the recognition service's key, if not in its vendor's usual variable")
    second_stt: str = Field(
        "auto", description="second recognizer, for hard answers: auto, moonshine, off, or file.py:name"
    )
    language: str | None = Field(
        None, description="such as de, if neither the agent nor the name of the Vosk model's folder says"
    )
    vad: str = Field("energy", description="speech detector: energy, or file.py:name")
    turn_detector: str = Field("rules", description="what decides that a pause ends a turn: rules, or file.py:name")
    tts: str = Field(
        "pyttsx3", description="synthesizer: pyttsx3, piper, openai, wyoming, elevenlabs, cartesia, or file.py:name"
    )
    voice: str = Field(
        "", description="a pyttsx3 voice or language, a Piper voice's name or .onnx file, or a service's voice"
    )
    tts_url: str = Field("", description="the voice service's URL, if not its vendor's")
    tts_service_model: str = Field("", description="the voice service's model, by name")
    tts_key: Secret = Field("", description="the voice service's key, if not in its vendor's usual variable")
    local_stt: str = Field(
        "auto", description="recognizer beside a batch or remote one: auto, vosk, moonshine, off, or file.py:name"
    )
    local_tts: str = Field(
        "pyttsx3", description="speaks when a remote one fails: pyttsx3, piper, off, or file.py:name"
    )
    service_timeout: float = Field(
        5.0, gt=0, le=8, description="seconds, up to 8, for which a remote speech engine may give nothing"
    )
    record: Folder = Field(None, description="a folder in which to keep each call's audio and turns, or off")
    _flags: frozenset[str] = PrivateAttr(frozenset())

    @classmethod
    def read(cls, flags: Mapping[str, Any]) -> Self:
        settings = super().read(flags)
        settings._flags = frozenset(name for name in cls.model_fields if flags.get(name))
        return settings

    def is_flag(self, name: str) -> bool:
        return name in self._flags
