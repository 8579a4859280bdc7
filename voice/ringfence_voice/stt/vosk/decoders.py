"""Vosk's decoders, shared between calls. Each is a process, so one that crashes or hangs costs only its own turn.

A decoder builds its search graph as it goes. A new one costs twice the CPU of a used one, and each grows to
about 100 MB, so a few serve every call, one stretch of speech at a time. A decoder adapts to the voice that it
hears, and in time would mishear the next one, so it takes no more than a few seconds of that to another caller.
"""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...audio.pcm import PHONE_BAND, WIDEBAND, resample, seconds_in, size_of, to_pcm, to_samples
from ..protocol import Word
from .host import DecoderDied, DecoderHung
from .loading import Model
from .readings import MAX_READINGS, Reading

RETIRE_AFTER_S = 1800.0  # of audio: part of the graph is never freed
MAX_INHERITED_S = 5.0  # starting afresh at every change of caller costs a busy server much more CPU
SHORTEST_OH_S = 0.07  # a shorter one is part of the next, and would be a digit too many
LONGEST_FEED = size_of(2.0, WIDEBAND)  # at once, so that slow work is not taken for a hang
SHORT_PRIMER = size_of(1.0, WIDEBAND)  # for when a caller is waiting
# The network looks ahead of the frame that it scores. Giving it a quiet line at once spares waiting for one.
_hiss = np.random.default_rng(0).normal(0, 12, round(0.4 * PHONE_BAND)).astype(np.float32)
LOOKAHEAD = to_pcm(resample(_hiss, PHONE_BAND, WIDEBAND))
_DITHER = np.random.default_rng(1).normal(0, 1, WIDEBAND).round()  # digital silence would confuse the network


class Decoder:
    def __init__(self, model: Model, grammar: Sequence[str] = ()) -> None:
        self.process = model.fork()
        self.process.ask("begin", WIDEBAND, MAX_READINGS, grammar)
        self.seconds = self.fresh_at = 0.0
        self.adapted_to: object = None  # a caller
        self._origin = 0.0  # Vosk's times run on from one stretch to the next

    def feed(self, pcm: bytes) -> None:
        self.seconds += seconds_in(len(pcm), WIDEBAND)
        for start in range(0, len(pcm), LONGEST_FEED):
            samples = to_samples(pcm[start : start + LONGEST_FEED])
            self.process.ask("AcceptWaveform", to_pcm(samples + np.resize(_DITHER, len(samples))))

    def partial(self) -> str:
        return str(json.loads(self.process.ask("PartialResult"))["partial"])

    def finish_stretch(self, offset: float = 0.0) -> list[Reading]:
        """Of the speech since the last time, the best first, with their times counted from `offset`."""
        self.feed(LOOKAHEAD)
        origin, self._origin = self._origin, self.seconds
        found, shift = json.loads(self.process.ask("Result")).get("alternatives", ()), offset - origin

        def words(reading: Any) -> list[Word]:
            own = (word for word in reading.get("result", ()) if word["start"] + word["end"] > 2 * origin)
            found = (Word(word["word"], word["start"] + shift, word["end"] + shift) for word in own)
            return [word for word in found if word.text != "oh" or word.end - word.start > SHORTEST_OH_S]

        best = max((each["confidence"] for each in found), default=0)
        return sorted((Reading(words(each), best - each["confidence"]) for each in found), key=lambda each: each.cost)

    def start_afresh(self, primer: bytes) -> None:
        self.feed(bytes(2))  # Vosk forgets its adaptation only from mid-utterance
        self.process.ask("FinalResult")
        self._origin, self.adapted_to = self.seconds, None
        if primer:
            self.feed(primer)
            self.finish_stretch()
        self.fresh_at = self.seconds


class Decoders:
    """The decoders for one kind of line."""

    def __init__(self, model: Model, primer: bytes, streams: int) -> None:
        self._model = model
        self.primer = primer
        self._streams = streams
        self._idle: list[Decoder] = []
        self._lent = self._calls = 0
        self._lock = threading.Lock()

    def join(self) -> None:
        with self._lock:
            self._calls += 1
            short = len(self._idle) + self._lent < min(self._calls, self._streams + 1)
            self._lent += short
        if short:  # built now, while nobody waits for it
            self._refresh(None)

    def leave(self, caller: object) -> None:
        """Forget the caller now, while nobody waits for it."""
        with self._lock:
            self._calls -= 1
            decoder = self._take_idle(lambda each: each.adapted_to is caller)
            self._lent += decoder is not None
            if not self._calls:  # more were needed only in a rush
                self._idle = sorted(self._idle, key=lambda each: each.seconds)[-self._streams - 1 :]
        if decoder:
            self._refresh(decoder)

    def _refresh(self, decoder: Decoder | None) -> None:
        with suppress(DecoderDied, DecoderHung):  # no speech is lost, and the next to need one makes another
            self.give_back(self._fresh(decoder, self.primer))

    def borrow(self, caller: object, urgent: bool) -> Decoder | None:
        """None if enough are lent already and the speech can wait."""
        with self._lock:
            if self._lent >= self._streams and not urgent:
                return None
            self._lent += 1
            self._idle = [each for each in self._idle if each.process.is_alive]
            decoder = (
                self._take_idle(lambda each: each.adapted_to is caller)
                or self._take_idle(lambda each: each.adapted_to is None)
                or self._take_idle(lambda _: True)
            )
        if not decoder:
            decoder = self._fresh(None, self.primer)
        elif decoder.adapted_to is not caller and decoder.seconds - decoder.fresh_at > MAX_INHERITED_S:
            self._fresh(decoder, self.primer[:SHORT_PRIMER])
        decoder.adapted_to = caller
        return decoder

    def _take_idle(self, suits: Callable[[Decoder], bool]) -> Decoder | None:
        if decoder := next(filter(suits, reversed(self._idle)), None):
            self._idle.remove(decoder)
        return decoder

    def _fresh(self, decoder: Decoder | None, primer: bytes) -> Decoder:
        """That one or a new one. It counts as lent already."""
        try:
            decoder = decoder or Decoder(self._model)
            decoder.start_afresh(primer)
        except Exception:
            self.give_back(None)
            raise
        return decoder

    def give_back(self, decoder: Decoder | None) -> None:
        """Pass None for one that broke. The process of one that is not kept ends with it."""
        with self._lock:
            self._lent -= 1
            if decoder and decoder.seconds < RETIRE_AFTER_S:
                self._idle.append(decoder)
