"""Plays a labelled recording to an agent on a call of its own, and judges what its guards were given."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ringfence import RingfenceError
from ringfence.api.actions import Expect
from ringfence.api.language import language_of

from ..audio.files import read_audio
from ..audio.pcm import Samples, size_of, to_pcm, to_samples
from .conditions import NOMINAL_SPEECH_RMS, Conditions
from .labels import Label
from .matching import holds_phrases, is_transcript
from .simulated_call import HeardTurn
from .simulator import Simulator

VERDICTS = ("right", "wrong", "asked_again", "blocked", "split", "unheard", "failed")
STAND_IN_REPLY = "Thanks. I have made a note of that for you."
BEFORE_S, AFTER_S = 2.0, 3.0
LONGEST_S = 300
PEAK_WINDOW_S = 0.125
SPEECH_PEAK_RMS = 2 * NOMINAL_SPEECH_RMS
MAX_GAIN = 30.0  # so that a recording of an empty room stays one
LINE_HISS_SNR_DB = 43.0
UNPROMPTED_PHRASES = ("holding", "idle", "goodbye")


@dataclass(frozen=True)
class Noise:
    path: Path
    snr_db: float


@dataclass(frozen=True)
class Result:
    label: Label
    verdict: str
    turns: list[HeardTurn]


class HearingTest:
    def __init__(self, simulator: Simulator, agent: str, *, phone: bool, noise: Noise | None, keep_level: bool) -> None:
        self._simulator, self._agent, self._phone, self._keep_level = simulator, agent, phone, keep_level
        self._rate = Conditions(phone=phone).rate
        self._noise = (_first_minutes(noise.path, self._rate), noise.snr_db) if noise else None
        if noise and self._noise and not self._noise[0].any():
            raise RingfenceError(f"The noise in {noise.path} is silent.")
        parts = simulator.engine_for(agent).parts
        self._language = language_of(parts.language)
        phrases = vars(parts.runtime.agent.phrases_in(parts.language, parts.language))
        self._requests_to_repeat = {text for name, text in phrases.items() if name not in UNPROMPTED_PHRASES}

    def run(self, label: Label, expecting: Expect | None = None) -> Result:
        audio = self._on_the_line(label)
        call = self._simulator.dial(
            self._agent, model=lambda _: STAND_IN_REPLY, phone=self._phone, snr_db=LINE_HISS_SNR_DB
        )
        try:
            if call.ended:
                raise RingfenceError(f"The call ended before the caller could speak: {call.ended}.")
            if expecting := label.expecting or expecting:
                call.expect(expecting)
            before = len(call.events)
            call.send(audio)
            call.wait()
        finally:
            call.hang_up()
        said = {notice["text"] for _, notice in call.events[before:] if notice["type"] == "said"}
        turns = call.turns
        return Result(label, self._judge(label, turns, bool(said & self._requests_to_repeat)), turns)

    def _judge(self, label: Label, turns: list[HeardTurn], asked_again: bool) -> str:
        if not turns:
            return "asked_again" if asked_again else "unheard"
        if any(turn.outcome == "failed" for turn in turns):
            return "failed"
        if len(turns) > 1:
            return "split"
        if turns[0].outcome == "blocked":
            return "blocked"
        heard, language = turns[0].transcript, self._language
        if label.phrases:
            return "right" if holds_phrases(heard, label.phrases, language) else "wrong"
        return "right" if is_transcript(heard, label.transcript, language) else "wrong"

    def _on_the_line(self, label: Label) -> bytes:
        speech = _first_minutes(label.path, self._rate)
        if len(speech) >= LONGEST_S * self._rate:
            raise RingfenceError(f"{label.path} is {LONGEST_S} s or longer. Cut it into a file for each turn.")
        if not self._keep_level:
            speech *= SPEECH_PEAK_RMS / max(peak_rms(speech, self._rate), SPEECH_PEAK_RMS / MAX_GAIN)
        speech = np.pad(speech, (round(BEFORE_S * self._rate), round(AFTER_S * self._rate)))
        if self._noise:
            speech += noise_under(speech, *self._noise, self._rate, seed=zlib.crc32(label.name.encode()))
        return to_pcm(speech)


def noise_under(speech: Samples, noise: Samples, snr_db: float, rate: int, seed: int) -> Samples:
    """A stretch of the noise, looped if it is short, whose peak is `snr_db` below the speech's."""
    stretch = noise[(seed + np.arange(len(speech))) % len(noise)]
    gain: float = peak_rms(speech, rate) / (peak_rms(stretch, rate) or 1) / 10 ** (snr_db / 20)
    return stretch * gain


def peak_rms(samples: Samples, rate: int) -> float:
    """The level of the loudest eighth of a second, which the silence around the speech does not change."""
    window = round(PEAK_WINDOW_S * rate)
    energy = np.cumsum(np.pad(samples.astype(np.float64), window) ** 2)
    return float(np.sqrt((energy[window:] - energy[:-window]).max() / window))


def _first_minutes(path: Path, rate: int) -> Samples:
    pcm = bytearray()
    for piece in read_audio(path, rate):
        pcm += piece
        if len(pcm) >= size_of(LONGEST_S, rate):
            break
    return to_samples(pcm)
