"""A voice from a Wyoming server, such as wyoming-piper."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field

from ..audio.streams import Converter, Format
from ..common.wyoming import Event, WyomingService


@dataclass(eq=False)
class WyomingSynthesizer(WyomingService):
    voice: str = field(default="", kw_only=True)  # by default the server's

    default_url = "tcp://127.0.0.1:10200"
    sample_rate = 22_050

    async def synthesize(self, text: str) -> AsyncIterator[bytes]:
        voice, convert = {"name": self.voice} if self.voice else {"language": self.language}, None
        async with aclosing(self.exchange([Event("synthesize", {"text": text, "voice": voice})])) as events:
            async for kind, data, payload in events:
                if kind == "audio-chunk":
                    source = Format(data["rate"], data["width"], data["channels"])
                    convert = convert or Converter(source, self.sample_rate)
                    yield convert(payload)
                elif kind == "audio-stop":
                    break
        if convert:
            yield convert(b"", last=True)
