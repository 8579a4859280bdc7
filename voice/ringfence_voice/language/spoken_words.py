"""A written phrase as the words that a recognizer would give for it."""

import re
from collections.abc import Callable, Iterator, Sequence

from ringfence.common.words import plain_words

from .english.number_words import DIGITS, TEENS, TENS

Knows = Callable[[str], bool]
_WORD = re.compile(r"\d+|[^\W\d_]+(?:'[^\W\d_]+)*")
MAX_SPELT_LETTERS = 5


def spoken_words(phrase: str, knows: Knows) -> Iterator[str]:
    """Those that it does not know are left as they are."""
    for word in _WORD.findall(phrase.replace("’", "'")):
        if word.isdecimal():
            readings: list[Sequence[str]] = [_in_english(word)]
        else:
            is_initials = word.isupper() and len(word) <= MAX_SPELT_LETTERS
            readings = [[word.lower()], plain_words(word), word.lower() if is_initials else [word.lower()]]
        yield from next((each for each in readings if all(map(knows, each))), [word.lower()])


def known_stretches(phrase: str, knows: Knows) -> list[Sequence[str]]:
    """Its words, cut at each one that is unknown."""
    stretches: list[list[str]] = [[]]
    for word in spoken_words(phrase, knows):
        if knows(word):
            stretches[-1].append(word)
        else:
            stretches.append([])
    return list(stretches)


def _in_english(figures: str) -> list[str]:
    digits = list(map(int, figures))
    match digits:
        case [1, unit]:
            return [TEENS[unit]]
        case [tens, unit] if tens:
            return [TENS[tens - 2], DIGITS[unit]][: 2 if unit else 1]
        case [first, 0, 0] | [first, 0, 0, 0] if first:
            return [DIGITS[first], "hundred" if len(digits) == 3 else "thousand"]
    return [DIGITS[digit] for digit in digits]
