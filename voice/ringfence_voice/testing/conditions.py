"""What a bad line does to the caller's audio."""

from dataclasses import dataclass

import numpy as np

from ..audio.pcm import PHONE_BAND, WIDEBAND, from_ulaw, size_of, to_pcm, to_samples, to_ulaw

NOMINAL_SPEECH_RMS = 1640  # -26 dBov
LONGEST_ECHO_DELAY_S = 10


@dataclass(frozen=True, kw_only=True)
class Conditions:
    phone: bool = False  # 8 kHz μ-law
    gain_db: float = 0.0
    snr_db: float | None = None  # white noise, this far below speech at its usual level
    loss: float = 0.0  # the share of 20 ms frames that never arrive
    echo_db: float | None = None  # the agent's voice comes back this much quieter, such as -15
    echo_delay: float = 0.2  # and this many seconds late
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.loss <= 1:
            raise ValueError("`loss` is a share from 0 to 1, such as 0.05.")
        if not 0 <= self.echo_delay <= LONGEST_ECHO_DELAY_S:
            raise ValueError(f"`echo_delay` is in seconds, from 0 to {LONGEST_ECHO_DELAY_S}, such as 0.2.")

    @property
    def rate(self) -> int:
        return PHONE_BAND if self.phone else WIDEBAND


class Impairment:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._random = np.random.default_rng(conditions.seed)
        self._returning = bytes(size_of(conditions.echo_delay, conditions.rate))

    def __call__(self, frame: bytes, played: bytes | None) -> bytes:
        line, samples = self._conditions, to_samples(frame)
        samples *= _ratio(line.gain_db)
        if line.echo_db is not None:
            returning = self._returning + (played or bytes(len(frame)))
            echo, self._returning = returning[: len(frame)], returning[len(frame) :]
            samples += to_samples(echo) * _ratio(-abs(line.echo_db))
        if line.snr_db is not None:
            samples += self._random.normal(0, NOMINAL_SPEECH_RMS * _ratio(line.gain_db - line.snr_db), len(samples))
        if line.loss and self._random.random() < line.loss:
            samples[:] = 0
        return from_ulaw(to_ulaw(to_pcm(samples))) if line.phone else to_pcm(samples)


def _ratio(decibels: float) -> float:
    return float(10 ** (decibels / 20))
