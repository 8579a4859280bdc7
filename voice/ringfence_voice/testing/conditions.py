"""What a bad line does to the caller's audio."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from ..audio.pcm import FRAME_S, PHONE_BAND, WIDEBAND, from_ulaw, to_pcm, to_samples, to_ulaw

NOMINAL_SPEECH_RMS = 1640  # -26 dBov
ECHO_DELAY_S = 0.2


@dataclass(frozen=True, kw_only=True)
class Conditions:
    phone: bool = False  # 8 kHz μ-law
    gain_db: float = 0.0
    snr_db: float | None = None  # white noise, this far below speech at its usual level
    loss: float = 0.0  # the share of 20 ms frames that never arrive
    echo_db: float | None = None  # the agent's voice comes back this much quieter, such as -15, 200 ms late
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.loss <= 1:
            raise ValueError("`loss` is a share from 0 to 1, such as 0.05.")

    @property
    def rate(self) -> int:
        return PHONE_BAND if self.phone else WIDEBAND


class Impairment:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._random = np.random.default_rng(conditions.seed)
        self._echoes: deque[bytes | None] = deque([None] * round(ECHO_DELAY_S / FRAME_S))

    def __call__(self, frame: bytes, played: bytes | None) -> bytes:
        line, samples = self._conditions, to_samples(frame)
        samples *= _ratio(line.gain_db)
        self._echoes.append(played)
        if (echo := self._echoes.popleft()) and line.echo_db is not None:
            samples += to_samples(echo) * _ratio(-abs(line.echo_db))
        if line.snr_db is not None:
            samples += self._random.normal(0, NOMINAL_SPEECH_RMS * _ratio(line.gain_db - line.snr_db), len(samples))
        if line.loss and self._random.random() < line.loss:
            samples[:] = 0
        return from_ulaw(to_ulaw(to_pcm(samples))) if line.phone else to_pcm(samples)


def _ratio(decibels: float) -> float:
    return float(10 ** (decibels / 20))
