"""The blocking side of listening to one caller: from audio to the evidence that the endpointer reads."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ringfence import Input
from ringfence.api.actions import Expect

from ..audio.pcm import PHONE_BAND, WIDEBAND, Resampler, size_of, to_pcm, to_samples
from ..common.engine_calls import Blocking, as_failure
from ..language.answers import likeliest_first, written
from ..language.doubt import is_number_in_doubt
from ..language.english.words import NOISE_WORDS
from ..stt.paired import UNHEARD, NothingPrivate, Paired, PairedRecognition, Screen
from ..stt.protocol import Recognizer, Transcript
from ..stt.second_opinion import SecondOpinion, is_hard, may_be_hard
from .denoise import Denoiser
from .endpointing.delays import MID_NUMBER_S
from .endpointing.endpointer import LOST, Endpointer, Reading
from .endpointing.prosody import Contour, contour_of
from .endpointing.protocol import Pause

log = logging.getLogger("ringfence")
PROSODY_S = 4.0
# With no words to judge a pause by: if the caller sounds finished, if not, and if they are dictating.
WORDLESS_SHORT_S, WORDLESS_LONG_S, WORDLESS_ANSWER_S = 0.8, 1.1, 1.4
BRIEF_NOISE_S = 0.3


class Delivery(NamedTuple):
    signal_to_noise_db: float
    voice_seconds: float
    earlier_pauses: tuple[float, ...]


class Transcriber:
    """Its methods, but for `abandon`, must be called one at a time."""

    def __init__(
        self,
        recognizer: Recognizer,
        endpointer: Endpointer,
        rate: int,
        second: SecondOpinion | None = None,
        screen: Screen | None = None,
        language: str = "",
    ) -> None:
        self._screen = screen or NothingPrivate()
        self._language, self._any_second = language or recognizer.language, second
        self._utterance: bytearray | None = None  # kept only if it may get a second opinion
        self._endpointer = endpointer
        self._recognizer: Recognizer | None = recognizer
        self._rate = rate
        self._resample = Resampler(rate, WIDEBAND)
        self._recognition: Blocking | PairedRecognition | None = None
        self._recent = b""
        self._denoise: Denoiser | None = None

    @property
    def _second(self) -> SecondOpinion | None:
        return self._any_second if self._any_second and self._any_second.language == self._language else None

    def switch_to(self, language: str, recognizer: Recognizer | None) -> None:
        """Another language's recognizer would give the guards words that were not said, so with none, none listens."""
        self.close()
        self._language, self._recognizer = language, recognizer
        self._open()

    def expect_noise(self, band_centres: list[float], noise_per_hertz: list[float]) -> None:
        self._denoise = Denoiser(band_centres, noise_per_hertz, self._rate == PHONE_BAND)

    def next_utterance(self) -> None:
        self._utterance, self._recent, self._denoise = None, b"", None
        with self._surviving_errors():
            if self._recognition:
                self._recognition.next_utterance()
                return
        self._open()

    def _open(self) -> None:
        recognizer, phone_band = self._recognizer, self._rate == PHONE_BAND
        with self._surviving_errors():
            if isinstance(recognizer, Paired):
                self._recognition = recognizer.open(phone_band, self._screen)
            elif recognizer:
                self._recognition = Blocking(Blocking(recognizer).open(phone_band))

    def begin(self, expect: Expect) -> None:
        self._utterance = bytearray() if self._second and may_be_hard(expect) else None
        with self._surviving_errors():
            getattr(self._recognition, "begin", lambda _: None)(expect)

    def feed(self, pcm: bytes, last: bool = False) -> None:
        self._recent = (self._recent + pcm)[-size_of(PROSODY_S, self._rate) :]
        with self._surviving_errors():
            if self._recognition:
                samples = self._resample(to_samples(pcm), last)
                wideband = to_pcm(samples)
                if self._utterance is not None:
                    self._utterance += wideband
                self._recognition.feed(to_pcm(self._denoise(samples)) if self._denoise else wideband)

    def is_wordless(self) -> bool:
        """True only if the recognizer can tell, without a pause, that it has heard no words."""
        with self._surviving_errors():
            if (peek := getattr(self._recognition, "words_so_far", None)) and (text := peek()) is not None:
                return (NOISE_WORDS if self._language == "en" else frozenset()).issuperset(text.split())
        return False

    def read_early(self, pcm: bytes, expect: Expect, delivery: Delivery) -> Reading | None:
        """At the start of a pause. None if it is not worth reading yet."""
        self.feed(pcm)
        contour = contour_of(to_samples(self._recent), self._rate)
        is_due = self._endpointer.is_worth_reading(contour, expect)
        return self.read(expect, delivery, contour) if is_due else None

    def read(self, expect: Expect, delivery: Delivery, contour: Contour | None = None) -> Reading:
        """What has been heard so far."""
        self.feed(b"", last=True)
        contour = contour or contour_of(to_samples(self._recent), self._rate)
        with self._surviving_errors():
            if isinstance(self._recognition, PairedRecognition) and self._recognition.is_batch:
                return self._draft(self._recognition, expect, delivery, contour)
        return self._final(expect, delivery, contour)

    def _final(self, expect: Expect, delivery: Delivery, contour: Contour) -> Reading:
        with self._surviving_errors():
            if self._recognition:
                return self._reading(self._recognition.transcript(expect), expect, delivery, contour, self._second)
        return LOST

    def _draft(self, recognition: PairedRecognition, expect: Expect, delivery: Delivery, contour: Contour) -> Reading:
        """Says how long the pause must last before a batch recognizer is sent the utterance."""
        draft = recognition.draft(expect)
        reading = self._reading(draft or UNHEARD, expect, delivery, contour)
        is_brief = not delivery.voice_seconds and contour.voiced_seconds < BRIEF_NOISE_S
        if not draft:
            reading = replace(reading, endpointing_delay=self._wordless_delay(recognition, expect, contour))
        elif reading.sound == "noise" and is_brief and not recognition.has_sent:
            return reading  # Whisper would write "Thank you" for it
        return replace(reading, is_draft=True, review=lambda: self._final(expect, delivery, contour))

    def _wordless_delay(self, recognition: PairedRecognition, expect: Expect, contour: Contour) -> float:
        if expect.kind or (expect.digits or 0) > 1 or recognition.has_sent:
            return WORDLESS_ANSWER_S
        return WORDLESS_SHORT_S if self._endpointer.is_worth_reading(contour, expect) else WORDLESS_LONG_S

    def _reading(
        self,
        heard: Transcript,
        expect: Expect,
        delivery: Delivery,
        contour: Contour,
        second: SecondOpinion | None = None,
    ) -> Reading:
        language = self._language
        readings = list(dict.fromkeys(written(each, language, expect) for each in (heard.text, *heard.alternatives)))
        text, *others = likeliest_first(readings, expect)
        # The best reading sets the pause: another may be complete only by a digit that is yet to be said.
        pause = Pause(readings[0], heard.confidence, language, expect, self._recent, self._rate, contour, *delivery)
        confidences = [(word.text, round(word.confidence, 3)) for word in heard.words]
        source = Input("spoken", heard.raw or heard.text, round(heard.confidence, 3), confidences, others)
        reading = replace(self._endpointer.read(pause, source), text=text)
        if second and second.is_remote and not self._screen.may_send(text):
            second = None
        if not (second and self._utterance) or reading.sound == "noise" or not is_hard(heard, readings[0], expect):
            in_doubt = is_number_in_doubt(text, source, expect)  # so it may not be whole either
            return replace(reading, endpointing_delay=max(reading.endpointing_delay, MID_NUMBER_S * in_doubt))
        second.prepare()
        opinion = partial(second.review, heard, bytes(self._utterance), self._rate == PHONE_BAND, expect)
        return replace(reading, review=lambda: self._reading(opinion(), expect, delivery, contour))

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
        except Exception as error:
            log.error("the recognizer failed: %s", as_failure(error).describe())
            self.close()
