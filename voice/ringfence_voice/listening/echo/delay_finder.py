"""Weighs the evidence, over frames, that the line's sound is what the agent played some time before.

`known` is the delay of an echo that has been found already, if one has. Delays are in seconds.
"""

import math
from collections import deque

import numpy as np

from ...audio.pcm import FRAME_S, Samples, to_samples
from .likeness import DELAYS_S, Likeness
from .reference import Reference

RECALLED_FRAMES = 100
REMEMBERED_S = DELAYS_S[-1] + RECALLED_FRAMES * FRAME_S
# Likeness: what other voices seldom keep up, what marks one frame, and the sum above chance that is worth a filter.
CHANCE, ALIKE, ENOUGH = 0.25, 0.55, 2.4
NEAR_S, SAME_ECHO_S = 0.045, 0.3
REPEATED_AFTER_S = 0.6  # what comes later than this may be a caller who says the agent's words
BEYOND_DOUBT = 1.6


class DelayFinder:
    def __init__(self, reference: Reference, rate: int) -> None:
        self._reference, self._rate = reference, rate
        self._likeness = Likeness(reference, rate)
        self._frames = deque([bytes(2 * round(FRAME_S * rate))] * RECALLED_FRAMES, RECALLED_FRAMES)
        self._position = self._utterance_frames = self._uncompared = 0
        self._evidence, self._lately, self._latest, self._in_utterance = np.zeros((4, len(DELAYS_S)), np.float32)

    def add(self, frame: bytes, position: int) -> None:
        self._frames.append(frame)
        self._position = position
        self._uncompared += 1

    def compare(self, known: float | None) -> float | None:
        """Weigh the latest frame. Returns a delay if there is now enough evidence for one."""
        self._latest = self._likeness.by_delay(to_samples(self._frames[-2] + self._frames[-1]), self._position)
        self._lately[:] = (self._lately * 0.8 ** (self._uncompared - 1) + self._latest) / 2
        self._evidence = np.maximum(self._evidence + self._latest - CHANCE, 0)
        self._uncompared = 0
        delay = self._best(self._evidence, ENOUGH, known)
        if delay is not None:
            self._evidence[:] = 0
        return delay

    def likeness_near(self, delay: float) -> float:
        return 0.0 if self._uncompared else float(self._latest.max(where=abs(DELAYS_S - delay) < NEAR_S, initial=0))

    def is_alike_lately(self, known: float | None) -> bool:
        return self._best(self._lately, ALIKE, known) is not None

    def begin_utterance(self) -> None:
        self._in_utterance, self._utterance_frames = self._lately * (0 if self._uncompared else 2), 2

    def count_as_speech(self) -> None:
        """The latest frame."""
        self._utterance_frames += 1
        if not self._uncompared:
            self._in_utterance += self._latest

    def delay_of_utterance(self, known: float | None) -> float | None:
        """None unless its speech, taken as a whole, is echo."""
        frames = self._utterance_frames
        return self._best(self._in_utterance, 0.14 * frames + 0.52 * math.sqrt(frames), known)

    def _best(self, scores: Samples, least: float, known: float | None) -> float | None:
        if (score := scores.max()) <= least:
            return None
        delay = float(DELAYS_S[np.argmax(scores)])
        if known is not None and abs(delay - known) < SAME_ECHO_S:
            return delay
        # A device's own canceller lets echo through in scraps.
        is_scrap = delay < REPEATED_AFTER_S and score > BEYOND_DOUBT * least
        return delay if is_scrap or self._did_the_rest_return(delay) else None

    def _did_the_rest_return(self, delay: float) -> bool:
        """A line returns all that is played. A caller, even one with the agent's own voice, repeats only a part."""
        heard = to_samples(b"".join(self._frames))
        played = self._reference.last(len(heard), self._position - round(delay * self._rate))
        heard, played = (np.square(each).reshape(RECALLED_FRAMES, -1).sum(axis=1) for each in (heard, played))
        is_loud = heard >= heard.max() / 10
        expected = played * np.median(heard[is_loud] / (played[is_loud] + 1))
        return bool(expected[heard < expected / 30].sum() <= 0.2 * expected.sum())
