"""A voice from OpenAI, or from any server with its `/audio/speech`."""

from typing import Any

from ..common.http_services import OpenAIService
from .http_voice import HttpVoice


class OpenAISynthesizer(HttpVoice, OpenAIService):
    def request(self, text: str) -> dict[str, Any]:
        # Servers differ in their rate, and only WAV both streams and says what that is.
        body = {"model": self.model or "tts-1", "voice": self.voice or "alloy", "input": text, "response_format": "wav"}
        return {"url": self.audio_endpoint("speech"), "headers": self.bearer, "json": body}
