"""Streaming recognition with Vosk."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import vosk

from ringfence import RingfenceError
from ringfence.actions import Expect

from ..audio.pcm import PHONE_BAND, WIDEBAND, from_ulaw, resample, seconds_in, size_of, to_pcm, to_samples
from .downloads import fetch_folder
from .protocols import Transcript
from .second_pass import DIGIT_GRAMMAR, UNKNOWN, Word, corrected_choice, corrected_digits

DEFAULT_MODEL = ("rhasspy/vosk-models", "en/vosk-model-small-en-us-0.15.zip")
ONLY_IN_ENGLISH = ("eighteen", "although", "wouldn't", "thursday", "daughter", "bought", "themselves", "neither")
MAX_IDLE_DECODERS = 8
PRIMER = Path(__file__).with_name("phone_primer.ulaw")  # synthesized by audio_fixtures/make.py
# The network looks ahead of the frame that it scores. Giving it a quiet line at once spares waiting for one.
_hiss = np.random.default_rng(0).normal(0, 12, round(0.4 * PHONE_BAND)).astype(np.float32)
LOOKAHEAD = to_pcm(resample(_hiss, PHONE_BAND, WIDEBAND))


class Decoder:
    def __init__(self, model: Any, grammar: Sequence[str] = ()) -> None:
        arguments = [json.dumps(grammar, ensure_ascii=False)] if grammar else []
        self._kaldi = vosk.KaldiRecognizer(model, WIDEBAND, *arguments)
        self._kaldi.SetWords(True)
        self._fed = 0.0
        self._origin = 0.0  # Vosk's times run on from one use to the next

    def feed(self, pcm: bytes) -> None:
        self._fed += seconds_in(len(pcm), WIDEBAND)
        self._kaldi.AcceptWaveform(pcm)

    def new_words(self, offset: float = 0.0) -> list[Word]:
        shift = offset - self._origin
        found = json.loads(self._kaldi.Result()).get("result", ())
        return [Word(word["word"], word["start"] + shift, word["end"] + shift, word["conf"]) for word in found]

    def forget_speaker(self) -> None:
        self.feed(bytes(2))  # Vosk resets only from mid-utterance
        self._kaldi.FinalResult()
        self.restart_clock()

    def restart_clock(self) -> None:
        self._origin = self._fed


class Vosk:
    def __init__(self, folder: Path | None = None, language: str | None = None) -> None:
        folder = folder or fetch_folder(*DEFAULT_MODEL)
        if not any((folder / name).is_file() for name in ("am/final.mdl", "final.mdl")):
            problem = "has no am/final.mdl" if folder.is_dir() else "is not a folder"
            raise RingfenceError(
                f"The Vosk model {folder} {problem}. Give --stt-model an unzipped Vosk model's folder."
            )
        vosk.SetLogLevel(-2)
        try:
            self._model = vosk.Model(str(folder))
        except Exception:  # Vosk raises nothing more exact
            raise RingfenceError(f"The Vosk model {folder} is damaged or incomplete. Download it again.") from None
        self.language = language or self._language_of(folder)
        self.takes_grammar = any((folder / name).is_file() for name in ("graph/Gr.fst", "Gr.fst"))
        self._primer = to_pcm(resample(to_samples(from_ulaw(PRIMER.read_bytes())), PHONE_BAND, WIDEBAND))
        # A decoder takes 60 ms to build, and grows quicker with use, so each is kept for the next call.
        self._idle = [Decoder(self._model)]

    def _language_of(self, folder: Path) -> str:
        if named := re.match(r"vosk-model-(?:small-)?([a-z]{2})\b", folder.name):
            return named[1]
        return "en" if all(map(self.knows, ONLY_IN_ENGLISH)) else ""

    def knows(self, word: str) -> bool:
        return bool(self._model.vosk_model_find_word(word) >= 0)

    def open(self, phone_band: bool) -> "VoskRecognition":
        try:
            decoder = self._idle.pop()
        except IndexError:
            decoder = Decoder(self._model)
        recognition = VoskRecognition(self, decoder)
        if phone_band and self.language == "en":
            # Vosk adapts to the line as it listens. Until it has, it misses the "s" of "yes" and "stop".
            recognition.feed(self._primer + LOOKAHEAD)
            decoder.new_words()
            recognition.next_utterance()
        return recognition

    def give_back(self, decoder: Decoder) -> None:
        if len(self._idle) < MAX_IDLE_DECODERS:
            decoder.forget_speaker()
            self._idle.append(decoder)

    def decode_within(self, grammar: tuple[str, ...], pcm: bytes, offset: float = 0) -> list[Word]:
        decoder = Decoder(self._model, grammar)
        decoder.feed(pcm if pcm.endswith(LOOKAHEAD) else pcm + LOOKAHEAD)
        return decoder.new_words(offset)


class VoskRecognition:
    def __init__(self, engine: Vosk, decoder: Decoder) -> None:
        self._engine = engine
        self._decoder = decoder
        self._pcm = bytearray()
        self._words: list[Word] = []

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm
        self._decoder.feed(pcm)

    def transcript(self, expect: Expect) -> Transcript:
        self.feed(LOOKAHEAD)
        self._words += self._decoder.new_words()
        words = self._words
        if self._engine.takes_grammar and words:
            if expect.choices:
                words = corrected_choice(words, expect.choices, partial(self._read_as_choice, expect.choices))
            elif self._engine.language == "en":
                words = corrected_digits(words, expect.digits is not None, self._read_as_digits)
        confidence = fmean(word.confidence for word in words) if words else 0.0
        return Transcript(" ".join(w.text for w in words), confidence, " ".join(w.text for w in self._words))

    def next_utterance(self) -> None:
        self._pcm, self._words = bytearray(), []
        self._decoder.restart_clock()

    def _read_as_choice(self, choices: Sequence[str]) -> list[Word]:
        known = [choice for choice in choices if all(map(self._engine.knows, choice.split()))]
        return self._engine.decode_within((*known, UNKNOWN), bytes(self._pcm))

    def _read_as_digits(self, start: float, end: float, rivals: list[str]) -> list[Word]:
        pcm = self._pcm[size_of(start, WIDEBAND) : size_of(end, WIDEBAND)]
        return self._engine.decode_within((*DIGIT_GRAMMAR, *rivals), bytes(pcm), start)

    def close(self) -> None:
        self._engine.give_back(self._decoder)
