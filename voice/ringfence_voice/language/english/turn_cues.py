"""English words that show what kind of thing a caller is saying, or has been asked for."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from . import words as english
from .dates import MONTH_NUMBERS
from .spelling import LETTER_NAMES, MISHEARD_LETTERS

Asked = Literal["address", "card number", "count", "date", "phone number", "postal code", "spelling"]

# Words that are a whole turn when said alone.
_COMMANDS = frozenset(
    "back bye continue correct done go goodbye hello menu representative skip start thanks wrong".split()
)
WHOLE_ANSWERS = (
    (english.HALTS | english.BACKCHANNELS | _COMMANDS | set(english.PLAIN_ANSWERS)) - english.FILLERS - english.DOUBTFUL
)
STREETS = frozenset("apartment avenue boulevard highway parkway road street suite terrace".split())
ALSO_STREETS = frozenset("circle close court crescent drive lane place square trail way".split())  # after a number
_QUESTIONS: dict[Asked, str] = {
    "spelling": r"spell|e-?mail",
    "postal code": r"zip|post(al)? ?code",
    "card number": r"card number|number on (the|your) card",
    "phone number": r"(phone|mobile|cell|call-?back|contact) number|number (\w+ ){0,3}(call|reach|text)",
    "address": r"address|street",
    "date": r"birth|born|(what|which) date",
    "count": r"how (many|much|old|long)|what time",
}
_ASKING = re.compile(r"\?|\b(please|tell me|give me|say|spell|enter|read)\b")
_YES_OR_NO = re.compile(r"(is|are|was|did|does|do you (?!have|know)|shall|should|would you like)\b")


@lru_cache(64)
def asked_for(question: str) -> Asked | None:
    """By the last sentence that asks for something. "Is that the right address?" asks for no address."""
    asking = [each for each in re.split(r"(?<=[.?!]) ", question.lower()) if _ASKING.search(each)]
    if not asking or _YES_OR_NO.match(asking[-1]):
        return None
    return next((kind for kind, cue in _QUESTIONS.items() if re.search(rf"\b({cue})", asking[-1])), None)


def has_street(words: Sequence[str]) -> bool:
    """Near the end, so that a flat, a town or a postal code may follow."""
    recent = words[-8:]
    numbered = next((at for at, word in enumerate(recent) if word[0].isdigit()), len(recent))
    return not (STREETS.isdisjoint(recent[-5:]) and ALSO_STREETS.isdisjoint(recent[numbered + 2 : numbered + 5]))


def has_month(words: Sequence[str]) -> bool:
    return any(word in MONTH_NUMBERS for word in words[-5:])


def seems_spelled(words: Sequence[str]) -> bool:
    """A recognizer writes some letters as words: "am i see" for M I C."""
    if words[-1] in english.LETTERS or any(word in english.SPELLING or _is_letter(word) for word in words[-5:]):
        return True
    alike = [len(word) == 1 or word in LETTER_NAMES or word in MISHEARD_LETTERS for word in words[-3:]]
    return len(alike) > 1 and all(alike)


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.isalpha() and word not in "ai"
