"""A natural voice: Piper, from the `piper` extra."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ringfence import RingfenceError

from .downloads import fetch
from .onnx_sessions import open_session

DEFAULT_VOICE = "en_US-ljspeech-medium"


class Piper:
    def __init__(self, voice: str = "", *, steady: bool = False) -> None:
        """A `steady` voice says a text the same way every time."""
        try:
            from piper import PiperConfig, PiperVoice
        except ImportError:
            raise RingfenceError("Piper is not installed. In Ringfence's folder, run: pip install '.[piper]'") from None
        model, settings = voice_files(voice or DEFAULT_VOICE)
        self._voice = PiperVoice(open_session(model), PiperConfig.from_dict(json.loads(settings.read_bytes())))
        if steady:
            self._voice.config.noise_scale = self._voice.config.noise_w_scale = 0.0
        self.sample_rate = self._voice.config.sample_rate

    def synthesize(self, text: str) -> Iterator[bytes]:
        return (chunk.audio_int16_bytes for chunk in self._voice.synthesize(text))


def voice_files(voice: str) -> tuple[Path, Path]:
    if named := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice):
        name = f"{named[2]}/{named[1]}/{named[3]}/{named[4]}/{voice}.onnx"
        return fetch("rhasspy/piper-voices", name), fetch("rhasspy/piper-voices", name + ".json")
    if not (Path(voice).is_file() and Path(voice + ".json").is_file()):
        raise RingfenceError(
            f"The Piper voice {voice} is neither a name like {DEFAULT_VOICE} nor an .onnx file with its .json."
        )
    return Path(voice), Path(voice + ".json")
