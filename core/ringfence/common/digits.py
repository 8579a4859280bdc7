"""Finding the digits in a text, whether they are figures in any script or words in one of five languages."""

import re
from dataclasses import dataclass

from .number_words import numbers_in_words

_UNITS = "zero one two three four five six seven eight nine".split()
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = {word: str(value) for value, word in enumerate(_UNITS + _TEENS)} | {"oh": "0", "o": "0"}
_VALUES |= {word: f"{value}0" for value, word in enumerate(_TENS, 2)}
_NUMBER = re.compile(
    rf"\d+|(?a:\b(?:(?P<times>double|triple) +)?(?P<word>{'|'.join(_VALUES)})"
    rf"(?:(?<=ty)[ -](?P<unit>{'|'.join(_UNITS[1:])}))?"
    r"(?P<scale> hundred| thousand(?= \d| zero| oh\b))?\b)",  # a card's "four thousand", and no sum's
    re.IGNORECASE,
)
_LETTER = re.compile(r"[^\W\d_]")
MAX_SEPARATOR_CHARS = 12


@dataclass(frozen=True)
class Group:
    """Digits that stand together: "4539", "4 5 3 9", "45 39" or "four five three nine"."""

    digits: str
    start: int
    end: int
    in_words: bool = False


def digit_groups(text: str) -> list[Group]:
    groups: list[Group] = []
    last_size = 0
    for number in _numbers(text):
        size = 1 if number.in_words else len(number.digits)
        gap = text[groups[-1].end : number.start] if groups else "a"
        # Pairs with commas between them are a list.
        if max(size, last_size) <= (1 if "," in gap else 2) and is_separator(gap):
            last = groups.pop()
            number = Group(last.digits + number.digits, last.start, number.end, last.in_words and number.in_words)
        groups.append(number)
        last_size = size
    return groups


def is_separator(gap: str) -> bool:
    return len(gap) <= MAX_SEPARATOR_CHARS and not _LETTER.search(gap)


def replace_digits(text: str, digits: str, replacement: str) -> str:
    """Replace each number that is part of `digits`, or that holds them."""

    def is_part(group: Group) -> bool:
        """A single digit counts only if it is all that was said."""
        counts = len(group.digits) > 1 or group.end - group.start == len(text)
        return digits in group.digits or (counts and group.digits in digits)

    return replace_spans(text, [(each.start, each.end) for each in digit_groups(text) if is_part(each)], replacement)


def replace_spans(text: str, spans: list[tuple[int, int]], replacement: str) -> str:
    """Spans with only punctuation between them get one replacement."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    kept = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    inner = (gap for gap in kept[1:-1] if not is_separator(gap))
    return replacement.join([kept[0], *inner, kept[-1]]) if spans else text


def _numbers(text: str) -> list[Group]:
    """Where two readings overlap, as in "vingt-six", the one that begins first or is longer."""
    others = (Group(digits, start, end, in_words=True) for digits, start, end in numbers_in_words(text))
    numbers: list[Group] = []
    for each in sorted([*map(_read, _NUMBER.finditer(text)), *others], key=lambda each: (each.start, -each.end)):
        if not numbers or each.start >= numbers[-1].end:
            numbers.append(each)
    return numbers


def _read(found: re.Match[str]) -> Group:
    if not (word := found["word"]):
        return Group("".join(str(int(figure)) for figure in found[0]), *found.span())
    digits = _VALUES[word.lower()]
    if unit := found["unit"]:
        digits = digits[0] + _VALUES[unit.lower()]
    times = {"": 1, "double": 2, "triple": 3}[(found["times"] or "").lower()]
    zeros = {"": "", " hundred": "00", " thousand": "000"}[(found["scale"] or "").lower()]
    return Group(digits * times + zeros, *found.span(), in_words=True)
