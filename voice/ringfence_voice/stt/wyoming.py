"""Recognition by a Wyoming server, such as wyoming-faster-whisper."""

from contextlib import aclosing

from ringfence.api.actions import Expect

from ..audio.pcm import WIDEBAND, size_of
from ..common.services import key_terms
from ..common.wyoming import Event, WyomingService
from .protocol import BatchRecognizer, Transcript
from .whisper_text import transcript_of

FORMAT = {"rate": WIDEBAND, "width": 2, "channels": 1}
CHUNK_BYTES = size_of(0.5, WIDEBAND)
MAX_TERMS_BYTES = 600


class WyomingRecognizer(WyomingService, BatchRecognizer):
    default_url = "tcp://127.0.0.1:10300"

    async def transcribe(self, pcm: bytes, expect: Expect = Expect()) -> Transcript:  # noqa: B008
        terms = key_terms(expect.vocabulary, MAX_TERMS_BYTES)
        options = {"language": self.language, "name": self.model, "transcript_terms": terms}
        request = [
            Event("transcribe", {name: value for name, value in options.items() if value}),
            Event("audio-start", FORMAT),
            *(Event("audio-chunk", FORMAT, pcm[at : at + CHUNK_BYTES]) for at in range(0, len(pcm), CHUNK_BYTES)),
            Event("audio-stop", {}),
        ]
        async with aclosing(self.exchange(request)) as events:
            while (event := await anext(events)).type != "transcript":
                pass
        return transcript_of(event.data["text"], terms)
