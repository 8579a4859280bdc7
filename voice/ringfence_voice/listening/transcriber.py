"""The blocking side of listening to one caller: from audio to the evidence that the endpointer reads."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ringfence import Input
from ringfence.api.actions import Expect

from ..audio.pcm import PHONE_BAND, WIDEBAND, Resampler, size_of, to_pcm, to_samples
from ..language.english.numbers import with_figures
from ..language.english.words import NOISE_WORDS, PLAIN_ANSWERS
from ..stt.protocol import Recognition, Recognizer
from .denoise import Denoiser
from .endpointing.endpointer import LOST, Endpointer, Reading
from .endpointing.prosody import Contour, contour_of
from .endpointing.protocol import Pause

log = logging.getLogger("ringfence")
PROSODY_S = 4.0


class Clarity(NamedTuple):
    signal_to_noise_db: float
    voice_seconds: float


class Transcriber:
    """Its methods, but for `abandon`, must be called one at a time."""

    def __init__(self, recognizer: Recognizer, endpointer: Endpointer, rate: int) -> None:
        self._endpointer = endpointer
        self._recognizer = recognizer
        self._rate = rate
        self._resample = Resampler(rate, WIDEBAND)
        self._recognition: Recognition | None = None
        self._recent = b""
        self._denoise: Denoiser | None = None

    def expect_noise(self, band_centres: list[float], noise_per_hertz: list[float]) -> None:
        self._denoise = Denoiser(band_centres, noise_per_hertz, self._rate == PHONE_BAND)

    def next_utterance(self) -> None:
        self._recent, self._denoise = b"", None
        with self._surviving_errors():
            if self._recognition:
                return self._recognition.next_utterance()
        return self._open()

    def _open(self) -> None:
        with self._surviving_errors():
            self._recognition = self._recognizer.open(self._rate == PHONE_BAND)

    def begin(self, expect: Expect) -> None:
        with self._surviving_errors():
            getattr(self._recognition, "begin", lambda _: None)(expect)

    def feed(self, pcm: bytes, last: bool = False) -> None:
        self._recent = (self._recent + pcm)[-size_of(PROSODY_S, self._rate) :]
        with self._surviving_errors():
            if self._recognition:
                samples = self._resample(to_samples(pcm), last)
                self._recognition.feed(to_pcm(self._denoise(samples) if self._denoise else samples))

    def is_wordless(self) -> bool:
        """True only if the recognizer can tell, without a pause, that it has heard no words."""
        with self._surviving_errors():
            if (peek := getattr(self._recognition, "words_so_far", None)) and (text := peek()) is not None:
                return (NOISE_WORDS if self._recognizer.language == "en" else frozenset()).issuperset(text.split())
        return False

    def read_early(self, pcm: bytes, expect: Expect, clarity: Clarity) -> Reading | None:
        """At the start of a pause. None if it is not worth reading yet."""
        self.feed(pcm)
        contour = contour_of(to_samples(self._recent), self._rate)
        is_due = self._endpointer.is_worth_reading(contour, expect)
        return self.read(expect, clarity, contour) if is_due else None

    def read(self, expect: Expect, clarity: Clarity, contour: Contour | None = None) -> Reading:
        """What has been heard so far."""
        self.feed(b"", last=True)
        contour = contour or contour_of(to_samples(self._recent), self._rate)
        with self._surviving_errors():
            if self._recognition:
                heard, language = self._recognition.transcript(expect), self._recognizer.language
                text, *alternatives = (_written(each, language, expect) for each in (heard.text, *heard.alternatives))
                pause = Pause(text, heard.confidence, language, expect, self._recent, self._rate, contour, *clarity)
                confidences = [(word.text, round(word.confidence, 3)) for word in heard.words]
                others = [each for each in dict.fromkeys(alternatives) if each != text]
                source = Input("spoken", heard.raw or heard.text, round(heard.confidence, 3), confidences, others)
                return self._endpointer.read(pause, source)
        return LOST

    def abandon(self) -> Callable[[], None]:
        """Drop the recognition, even while it is in use. Returns what closes it."""
        recognition, self._recognition = self._recognition, None

        def close() -> None:
            try:
                if recognition:
                    recognition.close()
            except Exception:
                log.exception("the recognizer failed")

        return close

    def close(self) -> None:
        self.abandon()()

    @contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        """Part of the utterance is lost, so none of it is passed on. The next one gets a new recognition."""
        try:
            yield
        except Exception:
            log.exception("the recognizer failed")
            self.close()


def _written(words: str, language: str, expect: Expect) -> str:
    text = with_figures(words, language, expect.digits is not None)
    plain = PLAIN_ANSWERS.get(text.lower().strip(".,!")) if language == "en" else None
    return str(plain) if plain in expect.choices else text
