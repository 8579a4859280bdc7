"""Which of "for", "to", "oh" and the like are digits. A recognizer cannot tell by their sound."""

import re
from collections.abc import Sequence

from text_to_num import alpha2digit

from .number_words import (
    AMOUNTS,
    DIGITS,
    HOMOPHONES,
    INTRODUCERS,
    LABELS,
    NUMBER_WORDS,
    REPEATS,
    SCALES,
    STREETS,
    UNITS,
    ZEROS,
)

PREPOSITIONS = ("for", "to")
CLOCK_TIME = re.compile(r"(1?\d|2[0-3]) [0-5]\d")


def resolve_homophones(run: Sequence[str], before: str, after: str, expecting_digits: bool) -> list[str]:
    """The meaning of each word in a run of digit-like words. `before` and `after` are its neighbours, if any."""
    if before == "from" and (link := _misheard_to(run)):
        return [*_with_zeros(run[:link]), "to", *_with_zeros(run[link + 1 :])]
    if before in LABELS | STREETS and len(run) == 3 and run[1] in ZEROS:  # "room for oh two"
        return [HOMOPHONES.get(word, word) for word in run]
    numbers = [index for index, word in enumerate(run) if word in NUMBER_WORDS]
    introduced = not before or before in INTRODUCERS
    dictated = (
        len(numbers) >= 3
        or (bool(numbers) and len(run) >= 4 and introduced and not after)
        or (expecting_digits and (len(run) >= 3 or not (before or after)))
    )

    def is_digit(index: int) -> bool:
        word, left, right = run[index], run[:index], run[index + 1 :]
        leads, trails = not numbers or index < numbers[0], not numbers or index > numbers[-1]
        if left and left[-1] in REPEATS:
            return dictated or word in ZEROS
        if word in ZEROS:
            return dictated or not (leads or (trails and after))
        if not dictated or word not in PREPOSITIONS:
            return dictated
        if leads:
            return bool(left) or (introduced and not (_is_quantity(right) and after))
        if trails:
            return bool(right) or not after
        return expecting_digits or not _links_two_numbers(left, right, before, after)

    return [HOMOPHONES[word] if word in HOMOPHONES and is_digit(index) else word for index, word in enumerate(run)]


def _links_two_numbers(left: Sequence[str], right: Sequence[str], before: str, after: str) -> bool:
    if left[0] in PREPOSITIONS and before:
        left = left[1:]
    if _is_quantity(left) and _is_quantity(right):  # "nine thirty to ten"
        return True
    if not set(SCALES).isdisjoint(left) or (before and _is_quantity(left) and left[0] in AMOUNTS):  # "send fifty to…"
        return True
    if after in UNITS and _is_quantity(right) and right[0] not in DIGITS:  # "…three four for fifty dollars"
        return True
    return before == "from" and len(left) == len(right) >= 4  # one account and another


def _misheard_to(run: Sequence[str]) -> int | None:
    """The place of the "two" in "from nine thirty two ten thirty"."""
    for index, word in enumerate(run):
        sides = (run[:index], run[index + 1 :])
        if word in ("two", "too") and all(map(_is_quantity, sides)) and any(map(_is_clock_time, sides)):
            return index
    return None


def _is_quantity(words: Sequence[str]) -> bool:
    return (
        _is_clock_time(words)
        or (len(words) == 1 and words[0] in NUMBER_WORDS)
        or (not AMOUNTS.isdisjoint(words) and _figures(words).isdigit())
    )


def _is_clock_time(words: Sequence[str]) -> bool:
    return bool(CLOCK_TIME.fullmatch(_figures(words)))


def _figures(words: Sequence[str]) -> str:
    return str(alpha2digit(" ".join(_with_zeros(words)), "en", 0))


def _with_zeros(words: Sequence[str]) -> list[str]:
    return [ZEROS.get(word, word) for word in words]
