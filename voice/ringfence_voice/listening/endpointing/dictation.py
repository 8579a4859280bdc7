"""The pause that ends a number, a date, an address or a spelling that the agent has not said it expects.

People rest longer in these than in a sentence, and each part may sound final, so what is still missing decides.
"""

import re

from ...language.english.dates import read_date
from ...language.english.number_words import is_digit_like
from ...language.english.turn_cues import Asked, asked_for, has_month, has_street, seems_spelled
from .delays import DOUBTFUL_S, MID_NUMBER_S, UNFINISHED_S, at_callers_pace
from .protocol import Pause

WHOLE_S, LIKELY_WHOLE_S = 0.26, 0.36
WHOLE_AT_MOST_S = 0.7
WHOLE_LENGTHS = (10, 11, 16)  # a phone number, one with its prefix, and a card
LIKELY_WHOLE_LENGTHS = (5, 7, 9, 15)  # a ZIP code, a local number, a ZIP+4 or an SSN, and an Amex card
PART_LENGTHS = (3, 4, 6, 8, 12)  # where people rest in a phone or card number
LENGTHS_ASKED: dict[Asked | None, tuple[int, ...]] = {
    "card number": (15, 16),
    "count": (1, 2, 3),
    "phone number": (10, 11),
    "postal code": (5, 9),
}
# Numbers that are grouped otherwise: Amex's 4 6 5, and the 5 3 3 or 5 6 of a number with a trunk prefix.
OTHER_GROUPING = re.compile(r"3[47]\d{8}|0\d{4}|1\d{6}")
DATE_RUN_TOGETHER = re.compile(r"\d{2,4}(19|20)\d[1-9]")
HOUSE_AND_STREET_WORDS = 4


def delay_in_dictation(pause: Pause) -> float | None:
    """None if the words are no dictation."""
    words, is_english = pause.words, pause.language == "en"
    asked = asked_for(pause.expect.question) if is_english else None
    if is_english and (delay := _after_date(pause, asked) or _in_address_or_spelling(pause, asked)):
        return delay
    if words[-1].isdigit():
        return _after_figures(pause, asked)
    if not is_english:
        return None
    numeric = [word.isdigit() or is_digit_like(word) for word in words]
    if numeric[-1] and sum(numeric[-3:]) >= 2:
        return _paced(MID_NUMBER_S, pause)
    if numeric[-1] or sum(char.isdigit() for word in words[-3:] for char in word) >= 3:
        return _paced(UNFINISHED_S, pause)  # the last word may be a digit, misheard
    is_house = words[0].isdigit() and len(words) <= HOUSE_AND_STREET_WORDS
    return _paced(DOUBTFUL_S, pause) if is_house or any(word.isdigit() for word in words[-2:]) else None


def _paced(delay: float, pause: Pause) -> float:
    return at_callers_pace(delay, pause.earlier_pauses)


def _after_date(pause: Pause, asked: Asked | None) -> float | None:
    ends_in_year = re.fullmatch(r"\d{2,4}", pause.words[-1])
    if not (asked == "date" or (ends_in_year and has_month(pause.words))):
        return None
    if asked == "date" and DATE_RUN_TOGETHER.fullmatch(pause.words[-1]):
        return _paced(LIKELY_WHOLE_S, pause)
    if not (date := read_date(" ".join(pause.words[-6:]), None)):
        return None
    if date.progress == "partial":
        return _paced(UNFINISHED_S, pause) if asked == "date" else None
    return WHOLE_S if date.progress == "complete" else DOUBTFUL_S


def _in_address_or_spelling(pause: Pause, asked: Asked | None) -> float | None:
    words = pause.words
    if words[-1].isdigit() and asked not in ("address", "spelling") and not has_street(words):
        return None
    if asked == "spelling" or seems_spelled(words):
        return _paced(MID_NUMBER_S if asked else UNFINISHED_S, pause)
    if has_street(words) or (asked == "address" and any(word[0].isdigit() for word in words)):
        return _paced(UNFINISHED_S, pause)
    return None


def _after_figures(pause: Pause, asked: Asked | None) -> float:
    figures = pause.words[-1]
    length = len(figures)
    if due := LENGTHS_ASKED.get("card number" if "card" in pause.words else asked):
        if length in due:
            return _paced(LIKELY_WHOLE_S, pause) if length < max(due) and length < 10 else _after_whole(pause)
        if length < max(due):
            return _paced(MID_NUMBER_S, pause)
    if OTHER_GROUPING.fullmatch(figures):
        return _paced(DOUBTFUL_S if length == 10 else UNFINISHED_S, pause)
    if length in WHOLE_LENGTHS:
        return _after_whole(pause)
    if length in LIKELY_WHOLE_LENGTHS:
        return _paced(LIKELY_WHOLE_S, pause)
    return _paced(MID_NUMBER_S if length in PART_LENGTHS else UNFINISHED_S, pause)


def _after_whole(pause: Pause) -> float:
    return min(at_callers_pace(WHOLE_S, pause.earlier_pauses, margin=1.1), WHOLE_AT_MOST_S)
