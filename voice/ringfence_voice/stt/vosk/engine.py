"""Streaming recognition with Vosk."""

import re
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import vosk

from ringfence import RingfenceError
from ringfence.api.actions import Expect

from ...audio.pcm import PHONE_BAND, WIDEBAND, from_ulaw, resample, seconds_in, size_of, to_pcm, to_samples
from ...common.cores import usable_cores
from ...common.downloads import fetch_folder
from ..protocol import Transcript, Word
from .decoders import LOOKAHEAD, Decoder, Decoders
from .second_pass import DIGIT_GRAMMAR, UNKNOWN, corrected_choice, corrected_digits

DEFAULT_MODEL = ("rhasspy/vosk-models", "en/vosk-model-small-en-us-0.15.zip")
ONLY_IN_ENGLISH = ("eighteen", "although", "wouldn't", "thursday", "daughter", "bought", "themselves", "neither")
# Vosk adapts to the line as it listens. Until it has heard some phone-band speech, it misses the "s" of "yes".
PRIMER = Path(__file__).with_name("phone_primer.ulaw")  # synthesized by audio_fixtures/make.py
SETTINGS = {
    "conf/model.conf": b"\n--min-active=50\n",  # keeping 200 hypotheses that the beam rules out costs a quarter more
    "conf/mfcc.conf": b"\n--dither=0\n",  # its own is random, so one recording could give two transcripts
}
LONGEST_BACKLOG = size_of(6.0, WIDEBAND)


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
            self._model = _load(folder)
        except Exception:  # Vosk raises nothing more exact
            raise RingfenceError(f"The Vosk model {folder} is damaged or incomplete. Download it again.") from None
        self.language = language or self._language_of(folder)
        self.takes_grammar = any((folder / name).is_file() for name in ("graph/Gr.fst", "Gr.fst"))
        primer = to_pcm(resample(to_samples(from_ulaw(PRIMER.read_bytes())), PHONE_BAND, WIDEBAND))
        self.threads = streams = usable_cores()
        self._phone_band = Decoders(self._model, primer if self.language == "en" else b"", streams)
        self._wideband = Decoders(self._model, b"", streams)

    def _language_of(self, folder: Path) -> str:
        if named := re.match(r"vosk-model-(?:small-)?([a-z]{2})\b", folder.name):
            return named[1]
        return "en" if all(map(self.knows, ONLY_IN_ENGLISH)) else ""

    def knows(self, word: str) -> bool:
        return bool(self._model.vosk_model_find_word(word) >= 0)

    def open(self, phone_band: bool) -> "VoskRecognition":
        return VoskRecognition(self, self._phone_band if phone_band else self._wideband)

    def decode_within(self, grammar: tuple[str, ...], pcm: bytes, offset: float = 0) -> list[Word]:
        decoder = Decoder(self._model, grammar)
        decoder.feed(pcm.removesuffix(LOOKAHEAD))
        return decoder.finish_stretch(offset)


def _load(folder: Path) -> Any:
    """Vosk takes settings only from the model's folder, so load it through a copy made of links."""
    settings = {folder / name: extra for name, extra in SETTINGS.items()}
    if not all(path.is_file() for path in settings):
        return vosk.Model(str(folder))
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "conf").mkdir()
        for part in {*folder.iterdir(), *(folder / "conf").iterdir()} - {folder / "conf"}:
            copy = name / part.relative_to(folder)
            if part in settings:
                copy.write_bytes(part.read_bytes() + settings[part])
            else:
                copy.symlink_to(part.resolve())
        return vosk.Model(name)


class VoskRecognition:
    """Decodes as the caller speaks if a decoder is free, and otherwise catches up when one is, or at the pause."""

    def __init__(self, engine: Vosk, decoders: Decoders) -> None:
        self._engine = engine
        self._decoders = decoders
        self._decoder: Decoder | None = None
        self._pcm = bytearray()
        self._stretch_start = self._decoded = 0
        self._words: list[Word] = []
        decoders.join()

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm
        self._catch_up(urgent=len(self._pcm) - self._decoded > LONGEST_BACKLOG)

    def _catch_up(self, urgent: bool) -> None:
        self._decoder = self._decoder or self._decoders.borrow(self, urgent)
        if self._decoder and self._decoded < len(self._pcm):
            self._decoder.feed(bytes(self._pcm[self._decoded :]))
            self._decoded = len(self._pcm)

    def _finish_stretch(self) -> None:
        decoder, self._decoder = self._decoder, None
        if decoder:
            try:
                self._words += decoder.finish_stretch(seconds_in(self._stretch_start, WIDEBAND))
            except Exception:
                decoder = None
                raise
            finally:
                self._decoders.give_back(decoder)
        self._pcm += LOOKAHEAD
        self._stretch_start = self._decoded = len(self._pcm)

    def transcript(self, expect: Expect) -> Transcript:
        self._catch_up(urgent=True)
        self._finish_stretch()
        words = self._words
        if self._engine.takes_grammar and words:
            if expect.choices:
                words = corrected_choice(words, expect.choices, partial(self._read_as_choice, expect.choices))
            elif self._engine.language == "en":
                words = corrected_digits(words, expect.digits is not None, self._read_as_digits)
        confidence = fmean(word.confidence for word in words) if words else 0.0
        return Transcript(" ".join(w.text for w in words), confidence, " ".join(w.text for w in self._words), words)

    def words_so_far(self) -> str | None:
        return " ".join([*(word.text for word in self._words), self._decoder.partial()]) if self._decoder else None

    def next_utterance(self) -> None:
        self._pcm, self._words = bytearray(), []
        self._stretch_start = self._decoded = 0

    def _read_as_choice(self, choices: Sequence[str]) -> list[Word]:
        known = [choice for choice in choices if all(map(self._engine.knows, choice.split()))]
        return self._engine.decode_within((*known, UNKNOWN), bytes(self._pcm))

    def _read_as_digits(self, start: float, end: float, rivals: list[str]) -> list[Word]:
        pcm = self._pcm[size_of(start, WIDEBAND) : size_of(end, WIDEBAND)]
        return self._engine.decode_within((*DIGIT_GRAMMAR, *rivals), bytes(pcm), start)

    def close(self) -> None:
        try:
            self._finish_stretch()
        finally:
            self._decoders.leave(self)
