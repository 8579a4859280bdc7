"""Removes a line's echo, and says when what is left is still the agent's voice and not the caller's.

Nothing is assumed of a line, so one with no echo is left alone. Sound that follows what was played, at one delay, gets
a linear filter. The echo is proven once that filter predicts it, the delay is found again, or a whole utterance is
nothing else. From then on, what the filter leaves is echo too if it is as faint as usual, or like what was played.
"""

import math
from collections import deque

from ...audio.pcm import FRAME_S, Samples, to_pcm, to_samples
from ..levels import decibels
from .delay_finder import ALIKE, REMEMBERED_S, SAME_ECHO_S, DelayFinder
from .linear_filter import LinearFilter
from .reference import Reference

CLOCK_SLACK_S = 0.15  # within this, frames are taken to follow each other, whenever they arrive
HISTORY_FRAMES = 20
LEAD_S = 0.015  # of the filter, before the delay that was found
PROVING_FRAMES = 6
RING_DB = 2.0  # how much an echo fades in a frame, at the least
AUDIBLE_DB, LOUD_DB = 10.0, 50.0
MARGIN_DB = 6.0
LEAST_GAIN = 0.03


class EchoCanceller:
    """Give each frame to `cancel`, and then ask `is_echo`."""

    def __init__(self, rate: int) -> None:
        self.gain = 1.0  # for the latest frame, to keep what is left of the echo from the recognizer
        self._rate, self._frame = rate, round(FRAME_S * rate)
        self._reference = Reference()
        self.finder = DelayFinder(self._reference, rate)
        self._position = 0  # at the end of the latest frame
        self._heard = deque([bytes(2 * self._frame)] * HISTORY_FRAMES, HISTORY_FRAMES)
        self._left = b""
        self._filter: LinearFilter | None = None
        self._heard_power = self._left_power = self._played_db = 0.0
        self._predicted_frames = 0
        self._is_proven = False
        self._leaks: deque[float] = deque(maxlen=40)  # dB, from what was played to what was left of it

    def played(self, pcm: bytes, starts_at: float) -> None:
        self._reference.add(pcm, round(starts_at * self._rate))

    def cleared(self, now: float) -> None:
        self._reference.cut(round(now * self._rate))

    def cancel(self, frame: bytes, now: float) -> bytes:
        self._position += self._frame
        if abs(self._position / self._rate - now) > CLOCK_SLACK_S:
            self._position = round(now * self._rate)
        self._reference.forget_before(self._position - round(REMEMBERED_S * self._rate))
        self._heard.append(frame)
        self._played_db -= RING_DB
        if self._filter and self._reference:
            played = self._reference.last(3 * self._frame, self._position - self._filter.delay + self._frame)
            self._played_db = max(self._played_db, decibels(_power(played)))
            if self._played_db > AUDIBLE_DB:
                frame = self._subtract(self._filter, frame)
        self._left = frame
        self.finder.add(frame, self._position)
        return frame

    def _subtract(self, path: LinearFilter, frame: bytes) -> bytes:
        heard = to_samples(frame)
        left = heard - path.predict(self._position)
        is_poor = _power(left) > max(0.1 * _power(heard), 1e3)
        if is_poor and self._is_proven and path.realign(self._last_heard(4), self._position):
            left = heard - path.predict(self._position)
        path.learn(left)
        self._heard_power += 0.3 * (_power(heard) - self._heard_power)
        self._left_power += 0.3 * (_power(left) - self._left_power)
        self._predicted_frames = self._predicted_frames + 1 if self._left_power < self._heard_power / 4 else 0
        self._is_proven |= self._predicted_frames >= PROVING_FRAMES
        return to_pcm(left) if self._left_power < self._heard_power / (1 if self._is_proven else 2) else frame

    def is_echo(self, level_db: float, in_utterance: bool) -> bool:
        """Given the level of what `cancel` left, or 0 if that does not stand out from the line's noise."""
        self.gain = 1.0
        if not self._reference:
            return False
        if level_db and (delay := self.finder.compare(self._delay_s)) is not None:
            self._is_proven |= self._delay_s is not None and abs(delay - self._delay_s) < FRAME_S
            self._try_delay(delay)
        # A caller's pitch can match the agent's for a moment. That may put off an utterance, but takes nothing from it.
        may_be_echo = bool(level_db) and not in_utterance and self.finder.is_alike_lately(self._delay_s)
        if self._delay_s is None:
            return may_be_echo
        likeness = self.finder.likeness_near(self._delay_s)
        excess_db = self._excess_db(has_no_caller=likeness > ALIKE / 1.7 or not level_db)
        if not self._is_proven:
            return may_be_echo or (bool(level_db) and not in_utterance and excess_db < MARGIN_DB)
        if level_db:
            self.gain = LEAST_GAIN if likeness > ALIKE else max(1 - 10 ** ((3 - excess_db) / 10), LEAST_GAIN)
        return may_be_echo or likeness > ALIKE or (level_db > 0 and excess_db < MARGIN_DB)

    def was_utterance_echo(self) -> bool:
        """Echo can start an utterance before it is proven, or when it has moved."""
        if (delay := self.finder.delay_of_utterance(self._delay_s)) is not None:
            self._try_delay(delay)
            self._is_proven = True
        return delay is not None

    @property
    def _delay_s(self) -> float | None:
        return self._filter.delay / self._rate + LEAD_S if self._filter else None

    def _excess_db(self, has_no_caller: bool) -> float:
        """How far the frame is above what the filter usually leaves."""
        leak = decibels(_power(to_samples(self._left))) - self._played_db
        if self._played_db > LOUD_DB and (has_no_caller or self._left_power < self._heard_power / 8):
            self._leaks.append(leak)
        return leak - sorted(self._leaks)[len(self._leaks) * 2 // 3] if self._leaks else math.inf

    def _try_delay(self, delay_s: float) -> None:
        delay = round((delay_s - LEAD_S) * self._rate)
        if self._filter and (abs(delay - self._filter.delay) < self._frame or self._is_working):
            return
        self._is_proven &= abs(delay_s - (self._delay_s or 0)) < SAME_ECHO_S
        heard = self._last_heard(HISTORY_FRAMES)
        played = self._reference.last(len(heard), self._position - round(delay_s * self._rate))
        self._filter = LinearFilter(self._reference, self._frame, delay, min(_power(heard) / (_power(played) + 1), 2))
        for age, frame in [*zip(range(HISTORY_FRAMES - 1, -1, -1), heard.reshape(-1, self._frame), strict=True)] * 2:
            self._filter.learn(frame - self._filter.predict(self._position - age * self._frame))

    @property
    def _is_working(self) -> bool:
        return self._is_proven and self._left_power < 0.9 * self._heard_power

    def _last_heard(self, frames: int) -> Samples:
        return to_samples(b"".join(list(self._heard)[-frames:]))


def _power(samples: Samples) -> float:
    return float(samples @ samples) / len(samples)
