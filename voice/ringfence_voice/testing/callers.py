"""A test caller's audio: a recording, or a sentence that is synthesized once and kept."""

import hashlib
import importlib.util
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ringfence import RingfenceError
from ringfence.api.language import language_of

from ..audio.files import RAW_FORMATS, WRITABLE, read_audio, write_audio
from ..audio.pcm import WIDEBAND, resample, to_pcm, to_samples
from ..common.downloads import cache_folder
from ..language.speakable import speakable
from .conditions import NOMINAL_SPEECH_RMS

if TYPE_CHECKING:
    from ..tts.piper import Piper
    from ..tts.pyttsx3.engine import Pyttsx3

BUILT_IN = Path(__file__).with_name("recordings")  # synthesized by audio_fixtures/make.py
PIPER_VOICE = "en_US-ljspeech-medium"
_one_at_a_time = threading.Lock()


def check_exists(path: Path) -> None:
    if not path.exists():
        nearby = sorted(each.name for each in path.parent.glob("*") if each.suffix in {*WRITABLE, *RAW_FORMATS})
        raise RingfenceError(f"There is no recording {path}. In that folder: {', '.join(nearby[:30]) or 'none'}.")


def recording(path: Path, rate: int) -> bytes:
    check_exists(path)
    return b"".join(read_audio(path, rate))


def synthesized(text: str, language: str = "en") -> Path:
    is_english = language_of(language) == "en"
    voice = (
        PIPER_VOICE
        if is_english and importlib.util.find_spec("piper")
        else f"espeak-{'en-US' if is_english else language}"
    )
    path = cache_folder() / "callers" / f"{voice}-{hashlib.sha256(text.encode()).hexdigest()[:24]}.wav"
    with _one_at_a_time:
        if not path.exists():
            if not (spoken := speakable(text, language)):
                raise RingfenceError(f"There is nothing to say in {text!r}.")
            synthesizer = _synthesizer(voice)
            samples = resample(to_samples(b"".join(synthesizer.synthesize(spoken))), synthesizer.sample_rate, WIDEBAND)
            if close := getattr(synthesizer, "close", None):
                close()
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_audio(path, WIDEBAND) as write:
                write(to_pcm(samples * NOMINAL_SPEECH_RMS / samples.std()))
    return path


@cache
def _synthesizer(voice: str) -> "Piper | Pyttsx3":
    from ..tts.piper import Piper
    from ..tts.pyttsx3.engine import Pyttsx3

    return Piper(voice, steady=True) if voice == PIPER_VOICE else Pyttsx3(language=voice.removeprefix("espeak-"))
