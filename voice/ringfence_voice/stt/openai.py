"""Recognition by OpenAI, or by any server with its `/audio/transcriptions`."""

import io
import json
import wave

from ringfence.api.actions import Expect

from ..audio.pcm import WIDEBAND
from ..common.http_services import OpenAIService
from ..common.services import key_terms
from .protocol import BatchRecognizer, Transcript
from .whisper_text import transcript_of

MAX_PROMPT_BYTES = 600  # Whisper reads 224 tokens of it


class OpenAIRecognizer(OpenAIService, BatchRecognizer):
    async def transcribe(self, pcm: bytes, expect: Expect = Expect()) -> Transcript:  # noqa: B008
        form = {"model": self.model or "whisper-1", "language": self.language, "response_format": "json"}
        if terms := key_terms(expect.vocabulary, MAX_PROMPT_BYTES):
            form["prompt"] = ", ".join(terms)
        is_whisper_cpp = self.address.path.endswith("/inference")
        url = self.endpoint("") if is_whisper_cpp else self.audio_endpoint("transcriptions")
        files = {"file": ("speech.wav", _as_wav(pcm), "audio/wav")}
        async with self.post(url, headers=self.bearer, data=form, files=files) as response:
            body, content_type = await self.text_of(response), response.headers.get("content-type", "")
        is_plain = content_type.startswith("text/plain") and not body.lstrip().startswith("{")
        return transcript_of(body if is_plain else self._text_in(body), terms)

    def _text_in(self, body: str) -> str:
        try:
            text = json.loads(body)["text"]
        except (ValueError, LookupError, TypeError):
            text = None
        if not isinstance(text, str):
            raise self.failure("its answer has no transcript", body)
        return text


def _as_wav(pcm: bytes) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, WIDEBAND, 0, "NONE", ""))
        sound.writeframes(pcm)
    return file.getvalue()
