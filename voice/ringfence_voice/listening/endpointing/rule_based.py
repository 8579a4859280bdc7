"""The default turn detector: what is still missing sets the pause if it can, and otherwise how final it all seems."""

import numpy as np

from ringfence.api.actions import Expect

from ...language.answers import read_answer
from ...language.english import words as english
from ...language.english.spelling import is_spelling_word
from ...language.english.turn_cues import WHOLE_ANSWERS, asked_for
from .delays import (
    AT_ONCE_S,
    BETWEEN_LETTERS_S,
    DOUBTFUL_S,
    MID_NUMBER_S,
    MORE_DUE_S,
    QUICK_S,
    UNFINISHED_S,
    at_callers_pace,
)
from .dictation import delay_in_dictation
from .finality import WEIGHTS, finality, finality_of_sound
from .prosody import Contour
from .protocol import Pause

CLEAR_FROM = 0.95
PLAIN_WORDS = english.HALTS | (english.BACKCHANNELS - english.FILLERS)
BY_PROGRESS = {"partial": MORE_DUE_S, "may go on": DOUBTFUL_S, "complete": QUICK_S}
SECONDS_PER_DOUBT = 0.25  # for each factor of e by which the odds fall short of sure
SLOW_FROM_S = 0.4  # a caller who has rested longer than this is given twice the difference as well
UNFITTED_LANGUAGE_S = 0.12  # the sound was fitted on English
UNREAD_BELOW = 0.0  # hardly any words would make so unfinished a sound a quick end
ONE_WORD_FRAMES = 80  # with the silence on each side
# Noise hides the soft ends of words, so pauses seem longer than they are.
BY_SIGNAL_TO_NOISE = ((22, 33, 40), (0.3, 0.1, 0.0))


class RuleBasedTurnDetector:
    def endpointing_delay(self, pause: Pause) -> float:
        return (delay_from_words(pause) or _delay_in_sentence(pause)) + allowance_for_noise(pause)

    def may_end_quickly(self, contour: Contour, expect: Expect) -> bool:
        """Whether any words could make the pause that is needed a short one."""
        if expect.kind == "spelling":
            return False
        return expect != Expect() or len(contour.level) < ONE_WORD_FRAMES or finality_of_sound(contour) > UNREAD_BELOW


def allowance_for_noise(pause: Pause) -> float:
    return float(np.interp(pause.signal_to_noise_db, *BY_SIGNAL_TO_NOISE))


def delay_from_words(pause: Pause) -> float | None:
    """None if the words leave it open."""
    words, expect, said = pause.words, pause.expect, " ".join(pause.words)
    if (expect.kind or expect.digits) and (delay := _delay_for_answer(pause)):
        return delay
    if said in expect.choices:
        return DOUBTFUL_S if any(choice.startswith(said + " ") for choice in expect.choices) else AT_ONCE_S
    is_english = pause.language == "en"
    if is_english and said in WHOLE_ANSWERS:
        return DOUBTFUL_S if asked_for(expect.question) and said in english.BACKCHANNELS else AT_ONCE_S
    if delay := delay_in_dictation(pause):
        return delay
    if is_english and (words[-1] in english.DANGLING or len(words[-1]) == 1):
        return at_callers_pace(UNFINISHED_S, pause.earlier_pauses)
    if is_english and words[-1] in english.DOUBTFUL:
        return at_callers_pace(DOUBTFUL_S, pause.earlier_pauses)
    if is_english and len(words) == 1:
        return QUICK_S if pause.confidence >= CLEAR_FROM else DOUBTFUL_S
    return None


def _delay_in_sentence(pause: Pause) -> float:
    is_english = pause.language == "en"
    doubt = WEIGHTS["rule"]["sure_from"] - (finality(pause) if is_english else finality_of_sound(pause.contour))
    delay = QUICK_S + SECONDS_PER_DOUBT * max(doubt, 0) + (0 if is_english else UNFITTED_LANGUAGE_S)
    slowness = max(pause.earlier_pauses, default=0.0) - SLOW_FROM_S - allowance_for_noise(pause)
    return min(delay, DOUBTFUL_S) + 2 * min(max(slowness, 0), DOUBTFUL_S)


def _delay_for_answer(pause: Pause) -> float | None:
    words, kind = pause.words, pause.expect.kind
    if answer := read_answer(pause.expect, pause.text):
        return BETWEEN_LETTERS_S if kind == "spelling" else BY_PROGRESS[answer.progress]
    # These may be the answer's first words, misheard.
    is_suspect = (pause.confidence < CLEAR_FROM or len(words) == 1) and not PLAIN_WORDS.issuperset(words)
    if kind in ("spelling", "email"):
        return BETWEEN_LETTERS_S if is_suspect or is_spelling_word(words[-1]) else None
    return MID_NUMBER_S if is_suspect else None
