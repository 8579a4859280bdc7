"""The default turn detector: the last words set the pause if they can, and otherwise the sound of the voice does."""

import numpy as np

from ringfence.api.actions import Expect

from ...language.answers import read_answer
from ...language.english import words as english
from ...language.english.endings import usually_leads_on
from ...language.english.number_words import is_digit_like
from ...language.english.spelling import is_spelling_word
from .finality import finality
from .prosody import Contour
from .protocol import Pause

QUICK_S = 0.18
DOUBTFUL_S = 0.58
UNFINISHED_S = 1.04
MID_NUMBER_S = 1.4
PART_NUMBER_LENGTHS = (3, 4, 6, 8, 12)  # where people rest in a phone or card number
MORE_DUE_S = 2.5
CLEAR_FROM = 0.95
PLAIN_WORDS = english.HALTS | (english.BACKCHANNELS - english.FILLERS)
BETWEEN_LETTERS_S = 2.0  # nothing shows that a spelling is complete
BY_PROGRESS = {"partial": MORE_DUE_S, "may go on": DOUBTFUL_S, "complete": QUICK_S}
BY_FINALITY = ((0.5, 0.76, 0.78), (DOUBTFUL_S, 0.44, 0.2))
ONE_WORD_FRAMES = 80  # with the silence on each side
# Noise hides the soft ends of words, so pauses seem longer than they are.
BY_SIGNAL_TO_NOISE = ((22, 33, 40), (0.3, 0.1, 0.0))


class RuleBasedTurnDetector:
    def endpointing_delay(self, pause: Pause) -> float:
        return (delay_from_words(pause) or delay_from_finality(finality(pause.contour))) + allowance_for_noise(pause)

    def may_end_quickly(self, contour: Contour, expect: Expect) -> bool:
        """Whether any words could make the pause that is needed a short one."""
        if expect.kind == "spelling":
            return False
        return expect != Expect() or len(contour.level) < ONE_WORD_FRAMES or finality(contour) > BY_FINALITY[0][1]


def allowance_for_noise(pause: Pause) -> float:
    return float(np.interp(pause.signal_to_noise_db, *BY_SIGNAL_TO_NOISE))


def delay_from_finality(chance: float) -> float:
    return float(np.interp(chance, *BY_FINALITY))


def delay_from_words(pause: Pause) -> float | None:
    """None if the words leave it open."""
    words, expect, said = pause.words, pause.expect, " ".join(pause.words)
    if (expect.kind or expect.digits) and (delay := _delay_for_answer(pause)):
        return delay
    if said in expect.choices:
        return DOUBTFUL_S if any(choice.startswith(said + " ") for choice in expect.choices) else QUICK_S
    if words[-1].isdigit():
        return MID_NUMBER_S if len(words[-1]) in PART_NUMBER_LENGTHS else UNFINISHED_S
    if pause.language != "en":
        return DOUBTFUL_S
    numeric = [word.isdigit() or is_digit_like(word) for word in words]
    if numeric[-1] and sum(numeric[-3:]) >= 2:
        return MID_NUMBER_S
    if numeric[-1] or sum(char.isdigit() for word in words[-3:] for char in word) >= 3:
        return UNFINISHED_S  # the last word may be a digit, misheard
    if words[-1] in english.DANGLING or words[-1] in english.LETTERS or len(words[-1]) == 1:
        return UNFINISHED_S
    if any(word in english.SPELLING or (len(word) == 1 and word.isalpha() and word not in "ai") for word in words[-5:]):
        return UNFINISHED_S
    if words[-1] in english.DOUBTFUL or any(word.isdigit() for word in words[-2:]):  # "a 50 dollar…"
        return DOUBTFUL_S
    if len(words) == 1:
        return QUICK_S
    return DOUBTFUL_S if usually_leads_on(words[-1]) else None


def _delay_for_answer(pause: Pause) -> float | None:
    words, kind = pause.words, pause.expect.kind
    if answer := read_answer(pause.expect, pause.text):
        return BETWEEN_LETTERS_S if kind == "spelling" else BY_PROGRESS[answer.progress]
    # These may be the answer's first words, misheard.
    is_suspect = (pause.confidence < CLEAR_FROM or len(words) == 1) and not PLAIN_WORDS.issuperset(words)
    if kind in ("spelling", "email"):
        return BETWEEN_LETTERS_S if is_suspect or is_spelling_word(words[-1]) else None
    return MID_NUMBER_S if is_suspect else None
