"""What a sound was, and how long a pause after it must last before the turn is over."""

import re

from ringfence.actions import Expect

from ..audio.prosody import Contour
from . import english
from .events import Sound

QUICK_S = 0.18
USUAL_S = 0.3
DOUBTFUL_S = 0.56
UNFINISHED_S = 1.0
MORE_DIGITS_DUE_S = 2.5
UNCLEAR_BELOW = 0.4
SHORTEST_UNCLEAR_S = 0.5


def words_in(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def classify(text: str, confidence: float, contour: Contour, language: str) -> Sound:
    words, voiced = words_in(text), contour.voiced_seconds
    if language == "en" and words:
        if english.FILLERS.issuperset(words):
            return "noise"
        if len(words) <= 2 and english.NOISE_WORDS.issuperset(words):
            words = []
    if not words or confidence < UNCLEAR_BELOW or voiced < 0.04:
        return "unclear" if voiced >= SHORTEST_UNCLEAR_S else "noise"
    if language == "en" and (english.ASSENTS.issuperset(words) or " ".join(words) in english.ASSENT_PHRASES):
        return "assent"
    return "words"


def patience(text: str, sound: Sound, contour: Contour, expect: Expect, language: str) -> float:
    """Seconds of silence that end the turn. `text` has its numbers as figures."""
    words = words_in(text)
    if sound in ("noise", "unclear"):
        return DOUBTFUL_S
    if expect.digits and (figures := sum(map(str.isdigit, text))):
        return QUICK_S if figures >= expect.digits else MORE_DIGITS_DUE_S
    if " ".join(words) in expect.choices:
        longer = any(choice.startswith(" ".join(words) + " ") for choice in expect.choices)
        return DOUBTFUL_S if longer else QUICK_S
    if words[-1].isdigit():
        return UNFINISHED_S
    if language != "en":
        return DOUBTFUL_S
    if words[-1] in english.DANGLING or len(words[-1]) == 1:  # a lone letter is likely to be spelling
        return UNFINISHED_S
    return DOUBTFUL_S if words[-1] in english.DOUBTFUL else USUAL_S
