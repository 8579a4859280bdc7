"""Which neighbouring groups of figures are one number: "4 1 2 68 41" is, and "june 12 1990" and "2-3 days" are not."""

import re
from collections.abc import Sequence
from itertools import takewhile

from .homophones import CLOCK_TIME
from .number_words import AFTER_A_TIME, BEFORE_A_TIME, BIRTH, CONNECTIVES, INTRODUCERS, LABELS, MONTHS, STREETS, UNITS

GROUPS = re.compile(r"(?<![\w.:$£€/])\d+(?:(?:[ -]|, )\d+\b(?![.:/]\d))+")
YEAR = re.compile(r"(19|20)\d\d")
DAY = re.compile(r"(0?[1-9]|[12]\d|3[01])")
ORDINAL = re.compile(r"\d\d?(st|nd|rd|th)")
HYPHENATED_DATE = re.compile(rf"{YEAR.pattern}-\d\d-\d\d|\d\d?-\d\d?-{YEAR.pattern}")
CONTEXT_CHARS = 60
Words = Sequence[str]


def join_digit_groups(text: str, expecting_digits: bool) -> str:
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)

    def join(found: re.Match[str]) -> str:
        parts = re.split(r"(\D+)", found[0])
        groups = parts[::2]
        before = _words(re.split(r"[?!]|\.\s", text[max(found.start() - CONTEXT_CHARS, 0) : found.start()])[-1])
        after = _words(re.split(r"[,?!]|\.\s", text[found.end() : found.end() + CONTEXT_CHARS])[0])
        start = 3 if HYPHENATED_DATE.fullmatch("".join(parts[:5])) else _groups_in_date(groups, before)
        end = len(groups) - _groups_in_measure(groups[start:], after)
        middle = parts[2 * start : 2 * end - 1]
        if end - start < 2 or not (expecting_digits or _is_one_number(middle, before, after)):
            return found[0]
        return "".join([*parts[: 2 * start], *groups[start:end], *parts[2 * end - 1 :]])

    return GROUPS.sub(join, text)


def _words(text: str) -> list[str]:
    return re.findall(r"[ap]\.m\b|[\w']+", text.lower())


def _groups_in_date(groups: Words, before: Words) -> int:
    """How many of the first groups finish a date that the words before them began."""
    last = before[-1] if before else ""
    if last in MONTHS or ORDINAL.fullmatch(last):
        most_before_year = int(last in MONTHS)
    elif not BIRTH.isdisjoint(before[-3:]) and LABELS.isdisjoint(before[-2:]):
        most_before_year = 2
    else:
        return 0
    days = len(list(takewhile(DAY.fullmatch, groups[:most_before_year])))
    if days < len(groups) and YEAR.fullmatch(groups[days]):
        return days + 1
    return days if last in MONTHS else 0


def _groups_in_measure(groups: Words, after: Words) -> int:
    """How many of the last groups belong to the unit, or the "pm", that follows them."""
    if not (groups and after):
        return 0
    if after[0] in AFTER_A_TIME and _is_time(groups[-2:]) and len(groups[-1]) == 2:
        return 2
    if after[0] not in UNITS | AFTER_A_TIME:
        return 0
    is_spelled_out = len(groups) > 2 and len(groups[-1]) == 1 and after[0].endswith("s")  # "1 2 5 dollars"
    return 0 if is_spelled_out or groups[-1].startswith("0") else 1


def _is_one_number(parts: Words, before: Words, after: Words) -> bool:
    """`parts` are groups, with what separates them."""
    groups, last = parts[::2], before[-1] if before else ""
    if _is_labelled(before) or _is_house_number(after):
        return True
    if last in BEFORE_A_TIME and all(_is_time(groups[at : at + 2]) for at in range(0, len(groups), 2)):
        return False
    if len(groups) > 2:
        return True
    first, second = groups
    if parts[1] == "-" and _is_range(first, second):
        return False
    if (
        len(first + second) > 4
        or first[0] == "0"
        or second[0] == "0"
        or (len(first) == 2 and YEAR.fullmatch(first + second))
    ):
        return True
    # Two short numbers are more often a count and a size, a time or a price, than a code.
    stands_apart = (not last or last in INTRODUCERS) and (not after or after[0] in CONNECTIVES)
    return len(first + second) == 2 and stands_apart


def _is_labelled(before: Words) -> bool:
    """As in "room 2 14", "my pin is 12 34" and "elm street 5 68"."""
    named = [word for word in before[-2:] if word not in ("is", "was")]
    return bool(named) and (named[-1] in LABELS or named[-1] in STREETS)


def _is_house_number(after: Words) -> bool:
    name = list(takewhile(lambda word: word not in CONNECTIVES | UNITS | AFTER_A_TIME | BEFORE_A_TIME, after[:4]))
    return not STREETS.isdisjoint(name[1:])


def _is_time(groups: Words) -> bool:
    return bool(CLOCK_TIME.fullmatch(" ".join(groups)))


def _is_range(low: str, high: str) -> bool:
    is_round = low.endswith("0") and high.endswith("0") and (len(low), len(high)) != (3, 4)  # not a phone number
    return len(low + high) <= 4 or is_round or all(map(YEAR.fullmatch, (low, high)))
