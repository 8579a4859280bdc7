"""A streaming voice from Cartesia."""

from typing import Any

from .http_voice import HttpVoice

API_VERSION = "2026-08-14"
DEFAULT_MODEL, DEFAULT_VOICE = "sonic-3.5", "e07c00bc-4134-4eae-9ea4-1a55fb45746b"


class CartesiaSynthesizer(HttpVoice):
    default_url, key_variable = "https://api.cartesia.ai", "CARTESIA_API_KEY"

    def request(self, text: str) -> dict[str, Any]:
        body = {
            "model_id": self.model or DEFAULT_MODEL,
            "transcript": text,
            "voice": {"id": self.voice or DEFAULT_VOICE},
            "language": self.language,
            "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": self.sample_rate},
        }
        headers = {"Cartesia-Version": API_VERSION} | self.bearer
        return {"url": self.endpoint("/tts/bytes"), "headers": headers, "json": body}
