"""A streaming voice from ElevenLabs."""

from typing import Any
from urllib.parse import quote

from .http_voice import HttpVoice

DEFAULT_MODEL, DEFAULT_VOICE = "eleven_flash_v2_5", "JBFqnCBsd6RMkjVDRZzb"


class ElevenLabsSynthesizer(HttpVoice):
    default_url, key_variable = "https://api.elevenlabs.io", "ELEVENLABS_API_KEY"

    def request(self, text: str) -> dict[str, Any]:
        body = {"text": text, "model_id": self.model or DEFAULT_MODEL}
        if "multilingual_v2" not in self.model:  # which takes none
            body["language_code"] = self.language
        return {
            "url": self.endpoint(f"/v1/text-to-speech/{quote(self.voice or DEFAULT_VOICE, safe='')}/stream"),
            "query": {"output_format": f"pcm_{self.sample_rate}"},
            "headers": {"xi-api-key": self.key} if self.key else {},
            "json": body,
        }
