"""Tells the agent's own voice, coming back down the line, from the caller's.

A frame is echo if it is no louder than what was lately played, less the line's loss. Each reply starts
by assuming a bad line, or a fair one if the last reply had no echo, and lowers that as soon as its first
words fail to come back.
"""

from collections import deque
from typing import Literal

import numpy as np

from ..audio.pcm import FRAME_S, size_of, to_samples
from .levels import decibels

MAX_DELAY_FRAMES = 42
PROBE_FRAMES = 8
WORST_COUPLING_DB = -14.0
PROMPT_ECHO_FRAMES = 22  # an echo that takes longer has come through a device, and is weaker
LATE_COUPLING_DB = -18.0
FAIR_COUPLING_DB = -28.0
FAINTEST_COUPLING_DB = -35.0
MARGIN_DB = 4.0
LOUD_DB = 60.0
Verdict = Literal["caller", "doubtful", "echo"]


class EchoGate:
    def __init__(self, rate: int) -> None:
        self._frame_size = size_of(FRAME_S, rate)
        self._played: dict[int, float] = {}  # level, by frame of the call's clock
        self._last_played = -MAX_DELAY_FRAMES * 10
        self._heard: deque[float] = deque(maxlen=MAX_DELAY_FRAMES + PROBE_FRAMES)
        self._coupling = WORST_COUPLING_DB
        self._has_echo = False  # measured, not assumed

    def played(self, pcm: bytes, starts_at: float) -> None:
        first = round(starts_at / FRAME_S)
        if first > self._last_played + MAX_DELAY_FRAMES:
            self._played.clear()
            self._heard.clear()
            self._coupling = FAIR_COUPLING_DB if self._coupling <= FAINTEST_COUPLING_DB else WORST_COUPLING_DB
        samples = to_samples(pcm + bytes(-len(pcm) % self._frame_size)).reshape(-1, self._frame_size // 2)
        for index, power in enumerate(np.mean(samples * samples, axis=1).tolist(), first):
            self._played[index] = decibels(power)
            self._last_played = index

    def cleared(self, now: float) -> None:
        self._last_played = min(self._last_played, round(now / FRAME_S) + 1)
        self._played = {index: level for index, level in self._played.items() if index <= self._last_played}

    def judge(self, level: float, now: float) -> Verdict:
        if not self._could_be_echo(level, now):
            return "caller"
        return "echo" if self._has_echo else "doubtful"

    def _could_be_echo(self, level: float, now: float) -> bool:
        index = round(now / FRAME_S)
        if index > self._last_played + MAX_DELAY_FRAMES + PROBE_FRAMES:
            return False
        self._heard.append(level)
        oldest = index - MAX_DELAY_FRAMES - PROBE_FRAMES + 1
        recent = [self._played.get(each, 0.0) for each in range(oldest, index + 1)]
        self._played.pop(oldest - PROBE_FRAMES, None)
        if max(recent[:-PROMPT_ECHO_FRAMES]) > LOUD_DB and not any(self._heard):
            self._coupling = min(self._coupling, LATE_COUPLING_DB)
        # By now, any echo of the oldest of these frames has arrived.
        if (probe := max(recent[:PROBE_FRAMES])) > LOUD_DB:
            self._coupling = min(self._coupling, max(self._heard) - probe)
            self._has_echo = self._coupling > FAINTEST_COUPLING_DB
        return level < max(recent) + self._coupling + MARGIN_DB
