"""Streaming recognition with Vosk."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

from ringfence import RingfenceError
from ringfence.api.actions import Expect
from ringfence.api.language import language_of
from ringfence.api.vocabulary import MAX_CALL_PHRASES

from ...audio.pcm import PHONE_BAND, WIDEBAND, from_ulaw, resample, seconds_in, size_of, to_pcm, to_samples
from ...common.cores import processor_share
from ...common.downloads import fetch_folder
from ...language.english.number_words import DIGITS
from ...language.spoken_words import known_stretches, spoken_words
from ..protocol import Transcript, Vocabulary, Word
from .decoders import SHORT_PRIMER, Decoder, Decoders
from .graph import ONLY_IN_ENGLISH
from .host import DecoderDied, DecoderHung, cpu_spent
from .late_phrases import with_late_phrases
from .loading import GRAPH, Model
from .readings import Reading, alternatives, best_words, between
from .second_pass import UNKNOWN, corrected_choice

DEFAULT_MODEL = ("rhasspy/vosk-models", "en/vosk-model-small-en-us-0.15.zip")
# Vosk adapts to the line as it listens. Until it has heard some phone-band speech, it misses the "s" of "yes".
PRIMER = Path(__file__).with_name("phone_primer.ulaw")  # synthesized by audio_fixtures/make.py
TRIAL_PACE, TRIAL_S = 0.8, 1.5  # the primer, so slowed, is new speech to a decoder
TRIAL_S_PER_CALL_S = 0.27  # of that speech, for as much work as real callers make
REWIND_S = 1.8
SPARE_THREADS = 2  # so that other calls go on while a decoder hangs
LONGEST_QUEUE_S = 1.0
LONGEST_BACKLOG = size_of(6.0, WIDEBAND)


class Vosk:
    core_share = 0.017

    def __init__(
        self, folder: Path | None = None, language: str | None = None, vocabulary: Vocabulary | None = None
    ) -> None:
        self._vocabulary = vocabulary = vocabulary or Vocabulary()
        self._folder = folder = folder or fetch_folder(*DEFAULT_MODEL)
        if not any((folder / name).is_file() for name in ("am/final.mdl", "final.mdl")):
            problem = "has no am/final.mdl" if folder.is_dir() else "is not a folder"
            raise RingfenceError(
                f"The Vosk model {folder} {problem}. Give --stt-model an unzipped Vosk model's folder."
            )
        try:
            self._model = Model(folder, vocabulary)
        except (DecoderDied, DecoderHung):
            raise RingfenceError(f"The Vosk model {folder} is damaged or incomplete. Download it again.") from None
        self.language = language or self._language_of(folder)
        self.takes_grammar = any((folder / name).is_file() for name in (GRAPH, "Gr.fst"))
        self.in_graph = frozenset((*vocabulary.examples, *vocabulary.keywords) if self._model.has_vocabulary else ())
        streams = math.ceil(processor_share() / self._model.host.users)
        self.threads = streams + SPARE_THREADS
        self._catching_up = threading.Semaphore(streams)
        self._phone_band = Decoders(self._model, _primer() if self.language == "en" else b"", streams)
        self._wideband = Decoders(self._model, b"", streams)

    def _language_of(self, folder: Path) -> str:
        if named := re.match(r"vosk-model-(?:small-)?([a-z]{2})\b", folder.name):
            return language_of(named[1])
        return "en" if all(map(self.knows, ONLY_IN_ENGLISH)) else ""

    def knows(self, word: str) -> bool:
        return self._model.knows(word)

    def unknown_words(self, phrases: Sequence[str]) -> list[str]:
        return sorted({word for each in phrases for word in spoken_words(each, self.knows) if not self.knows(word)})

    def with_vocabulary(self, vocabulary: Vocabulary) -> "Vosk":
        """Agents on one server share a model that was loaded with the words of them all."""
        own = self._vocabulary
        has_it = {*vocabulary.examples} <= {*own.examples} and {*vocabulary.keywords} <= {*own.keywords}
        return self if has_it else Vosk(self._folder, self.language, vocabulary)

    def open(self, phone_band: bool) -> "VoskRecognition":
        return VoskRecognition(self, self._phone_band if phone_band else self._wideband)

    def measure_core_share(self) -> float:
        """From some speech decoded here and now. That also leaves a decoder ready for the first call."""
        speech = _primer(TRIAL_PACE)[: size_of(TRIAL_S, WIDEBAND)]
        with suppress(DecoderDied, DecoderHung), closing(self.open(phone_band=True)) as recognition:
            began = cpu_spent.seconds
            recognition.feed(speech)
            recognition.transcript(Expect())
            return (cpu_spent.seconds - began) / seconds_in(len(speech), WIDEBAND) * TRIAL_S_PER_CALL_S
        return self.core_share

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """More at once than there are cores would only delay each other. One that hangs is not waited for."""
        is_our_turn = self._catching_up.acquire(timeout=LONGEST_QUEUE_S)
        try:
            yield
        finally:
            if is_our_turn:
                self._catching_up.release()

    def decode_within(self, grammar: Sequence[str], pcm: bytes, offset: float = 0, primer: bytes = b"") -> list[Word]:
        decoder = Decoder(self._model, grammar)
        if primer:
            decoder.start_afresh(primer)
        decoder.feed(pcm)
        return best_words(decoder.finish_stretch(offset))


def _primer(pace: float = 1) -> bytes:
    return to_pcm(resample(to_samples(from_ulaw(PRIMER.read_bytes())), round(PHONE_BAND * pace), WIDEBAND))


class VoskRecognition:
    """Decodes as the caller speaks if a decoder is free, and otherwise catches up when one is, or at the pause."""

    def __init__(self, engine: Vosk, decoders: Decoders) -> None:
        self._engine = engine
        self._decoders = decoders
        self._decoder: Decoder | None = None
        self.next_utterance()
        decoders.join()

    def next_utterance(self) -> None:
        self._pcm = bytearray()
        self._stretches: list[list[Reading]] = []
        self._stretch_start = self._decoded = 0  # in bytes
        self._new_from = 0.0  # the time from which the present stretch's words count
        self._is_paused = False

    @property
    def _words(self) -> list[Word]:
        return [word for readings in self._stretches for word in best_words(readings)]

    def feed(self, pcm: bytes) -> None:
        if self._is_paused and pcm:
            self._resume()
        self._pcm += pcm
        self._catch_up(urgent=len(self._pcm) - self._decoded > LONGEST_BACKLOG)

    def _resume(self) -> None:
        """A reading ends the search, so go back a few words: they are the context of the next, and those of them."""
        recent = [word for word in self._words if word.start > seconds_in(len(self._pcm), WIDEBAND) - REWIND_S]
        if len(recent) == len(self._words) and len(self._pcm) < size_of(REWIND_S, WIDEBAND):
            start = self._new_from = 0.0
        else:
            start = recent[0].start if recent else seconds_in(len(self._pcm), WIDEBAND)
            self._new_from = min(recent[0].end, seconds_in(len(self._pcm), WIDEBAND)) if recent else start
        self._stretches = [kept for each in self._stretches if (kept := between(each, 0, self._new_from))[0].words]
        self._stretch_start = self._decoded = min(size_of(start, WIDEBAND), len(self._pcm))
        self._is_paused = False

    def _catch_up(self, urgent: bool) -> None:
        if self._decoded < len(self._pcm):
            self._decoder = self._decoder or self._decoders.borrow(self, urgent)
        if self._decoder and self._decoded < len(self._pcm):
            self._decoder.feed(bytes(self._pcm[self._decoded :]))
            self._decoded = len(self._pcm)

    def _finish_stretch(self) -> None:
        decoder, self._decoder, self._is_paused = self._decoder, None, True
        if decoder:
            try:
                if readings := decoder.finish_stretch(seconds_in(self._stretch_start, WIDEBAND)):
                    self._stretches.append(between(readings, self._new_from, seconds_in(len(self._pcm), WIDEBAND)))
            except Exception:
                decoder = None
                raise
            finally:
                self._decoders.give_back(decoder)

    def transcript(self, expect: Expect) -> Transcript:
        with self._engine.in_turn() if self._decoded < len(self._pcm) and not self._decoder else nullcontext():
            self._catch_up(urgent=True)
            self._finish_stretch()
        words = heard = self._words
        if self._engine.takes_grammar and words:
            is_one_digit = expect.digits == 1 and self._engine.language == "en"
            if choices := DIGITS if is_one_digit else expect.choices:
                words = corrected_choice(words, choices, partial(self._read_as_choice, choices))
            if not expect.digits and (late := self._late_phrases(expect)):
                words = with_late_phrases(words, late, self._read_between)
        confidence = fmean(word.confidence for word in words) if words else 0.0
        text, first_reading = (" ".join(word.text for word in each) for each in (words, heard))
        return Transcript(text, confidence, first_reading, words, alternatives(self._stretches))

    def _late_phrases(self, expect: Expect) -> list[Sequence[str]]:
        late = (each for each in reversed(expect.vocabulary) if each not in self._engine.in_graph)
        found = (known_stretches(phrase, self._engine.knows) for phrase in islice(late, MAX_CALL_PHRASES))
        return [stretch for stretches in found for stretch in stretches if stretch]

    def _read_between(self, grammar: Sequence[str], start: float, end: float) -> list[Word]:
        pcm = bytes(self._pcm[size_of(start, WIDEBAND) : size_of(end, WIDEBAND)])
        return self._engine.decode_within(grammar, pcm, start, self._decoders.primer[:SHORT_PRIMER])

    def words_so_far(self) -> str | None:
        return " ".join([*(word.text for word in self._words), self._decoder.partial()]) if self._decoder else None

    def _read_as_choice(self, choices: Sequence[str]) -> list[Word]:
        known = [choice for choice in choices if all(map(self._engine.knows, choice.split()))]
        return self._engine.decode_within((*known, UNKNOWN), bytes(self._pcm))

    def close(self) -> None:
        try:
            with suppress(DecoderDied, DecoderHung):  # nobody wants its words
                self._finish_stretch()
        finally:
            self._decoders.leave(self)
