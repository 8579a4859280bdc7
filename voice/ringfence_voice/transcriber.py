"""The blocking side of listening to one utterance: recognition, figures and the end-of-turn rule."""

import logging
from dataclasses import dataclass

from ringfence import Input
from ringfence.actions import Expect

from .audio.pcm import WIDEBAND, Resampler, size_of, to_pcm, to_samples
from .audio.prosody import contour_of
from .conversation.endpointing import DOUBTFUL_S, classify, patience
from .conversation.events import Sound
from .speech.numbers import with_figures
from .speech.protocols import Recognition, Recognizer

log = logging.getLogger("ringfence")
PROSODY_S = 4.0


@dataclass(frozen=True)
class Reading:
    sound: Sound
    text: str
    input: Input
    patience: float


class Transcriber:
    def __init__(self, recognizer: Recognizer, rate: int, expect: Expect) -> None:
        self._recognizer = recognizer
        self._rate = rate
        self._expect = expect
        self._resample = Resampler(rate, WIDEBAND)
        self._recognition: Recognition | None = None
        self._recent = b""
        self._broken = False

    def feed(self, pcm: bytes, last: bool = False) -> None:
        self._recent = (self._recent + pcm)[-size_of(PROSODY_S, self._rate) :]
        if not self._broken:
            try:
                self._recognition = self._recognition or self._recognizer.start(self._expect)
                self._recognition.feed(to_pcm(self._resample(to_samples(pcm), last)))
            except Exception:
                self._break()

    def read(self, pcm: bytes, signal_to_noise_db: float) -> Reading:
        """Take the last audio before a pause, and say what has been heard so far."""
        self.feed(pcm, last=True)
        try:
            if self._recognition and not self._broken:
                return self._read(self._recognition, signal_to_noise_db)
        except Exception:
            self._break()
        return Reading("unclear", "", Input("spoken"), DOUBTFUL_S)

    def _read(self, recognition: Recognition, signal_to_noise_db: float) -> Reading:
        heard, language = recognition.transcript(), self._recognizer.language
        text = with_figures(heard.text, language, self._expect.digits is not None)
        contour = contour_of(to_samples(self._recent), self._rate)
        sound = classify(text, heard.confidence, contour, language)
        source = Input("spoken", heard.raw or heard.text, round(heard.confidence, 3))
        return Reading(sound, text, source, patience(text, sound, contour, self._expect, language))

    def _break(self) -> None:
        # Part of the utterance is lost, so none of it is passed on: the caller is asked to repeat it.
        self._broken = True
        log.exception("the recognizer failed")

    def close(self) -> None:
        if self._recognition and not self._broken:
            self._recognition.close()
