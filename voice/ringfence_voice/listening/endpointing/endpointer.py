"""The decisions at a pause: when to read the words, what the sound was, and when the turn is over.

    speech ── `read_after` ──> first reading, if `is_worth_reading` ── READ_LATE_S ──> reading ── `is_over`

The words are read during the pause, while we wait to see if it lasts.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ringfence import Input
from ringfence.api.actions import Expect

from ..events import Sound, SpeechEnded
from .delays import DOUBTFUL_S
from .prosody import Contour
from .protocol import Pause, TurnDetector
from .rule_based import RuleBasedTurnDetector, allowance_for_noise
from .sounds import classify

T = TypeVar("T")
log = logging.getLogger("ringfence")
READ_EARLY_S = 0.12
READ_LATE_S = 0.36
WORDS_DUE_S = 3.0  # so much of what seems speech, with no words in it, is singing or a television
REVIEW_AFTER_S = 1.0  # or when the turn would end, if that is sooner
MAX_DELAY_S = 10.0


@dataclass(frozen=True)
class Reading:
    sound: Sound
    text: str
    input: Input
    endpointing_delay: float
    review: "Callable[[], Reading] | None" = None  # takes a second opinion, which is slow
    is_draft: bool = False  # it only times the pause, and `review` gives the words

    def as_event(self, silence: float, cut_off: bool, is_partial: bool) -> SpeechEnded:
        """If we stopped listening to part of the sound, the words that we have are not passed on."""
        sound = "unclear" if is_partial and self.sound != "lost" else self.sound
        return SpeechEnded(sound, self.text, self.input, silence, cut_off)


LOST = Reading("lost", "", Input("spoken"), DOUBTFUL_S)
ECHO = Reading("noise", "", Input("spoken"), 0.0)


def read_after(is_noisy: bool) -> float:
    """Noise hides soft sounds, so short pauses there are not real."""
    return READ_LATE_S if is_noisy else READ_EARLY_S


class Endpointer:
    """For one call. Once the chosen turn detector has failed, the default one serves the rest of it."""

    def __init__(self, detector: TurnDetector, min_pause: float) -> None:
        self._detector = detector
        self._min_pause = min_pause

    def is_worth_reading(self, contour: Contour, expect: Expect) -> bool:
        """Not if the caller will probably go on, since reading costs the recognizer its context."""
        return self._ask(lambda each: bool(getattr(each, "may_end_quickly", lambda *_: True)(contour, expect)))

    def read(self, pause: Pause, source: Input) -> Reading:
        if (sound := classify(pause)) in ("noise", "unclear"):
            return Reading(sound, pause.text, source, DOUBTFUL_S + allowance_for_noise(pause))
        return Reading(sound, pause.text, source, self._ask(lambda each: _checked(each.endpointing_delay(pause))))

    def is_review_due(self, reading: Reading, silence: float) -> bool:
        return (silence >= REVIEW_AFTER_S and not reading.is_draft) or self.is_over(reading, silence)

    def is_over(self, reading: Reading, silence: float) -> bool:
        return silence >= max(reading.endpointing_delay, self._min_pause) - 1e-6

    def _ask(self, question: Callable[[TurnDetector], T]) -> T:
        try:
            return question(self._detector)
        except Exception:
            log.exception("the turn detector failed, so the default one serves the rest of this call")
            self._detector = RuleBasedTurnDetector()
            return question(self._detector)


def _checked(delay: float) -> float:
    if not 0 <= delay <= MAX_DELAY_S:
        log.error("endpointing_delay must return from 0 to %g seconds, not %g", MAX_DELAY_S, delay)
        raise ValueError
    return float(delay)
