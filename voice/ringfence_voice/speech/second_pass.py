"""When to decode speech again within a small grammar, and how much of that reading to believe.

A general language model prefers "for" and "to" to digits. A grammar of digits hears them well, but hears
them in anything, so it is given only stretches that already look like a number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from .numbers import DIGITS, HOMOPHONES, NUMBER_WORDS, REPEATS

UNKNOWN = "[unk]"
# Repeating an entry raises its odds: people dictate mostly single digits.
DIGIT_GRAMMAR = (*[*DIGITS, "oh"] * 12, *sorted(NUMBER_WORDS - {"million", "billion"}), *REPEATS)
SURE = 0.95
MARGIN_S = 0.3
# Words that stand beside numbers in real sentences. However unsure, they are never turned into digits.
NEIGHBOURS = frozenset(
    """account amount and balance call card cent cents code dash day days dollar dollars euros extension from hours i'm
    is it's minutes month months my no not number o'clock of order percent phone pin please point pounds refund send
    sorry thank thanks that's transfer was wait weeks with year years yes zip""".split()
)


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    end: float
    confidence: float


def corrected_digits(words: list[Word], expected: bool, read: Callable[[float, float], list[Word]]) -> list[Word]:
    corrected: list[Word] = []
    for could_be_digits, group in groupby(words, _could_be_digit):
        stretch = list(group)
        alone = len(stretch) == len(words)
        if could_be_digits and _is_worth_reading(stretch, alone, expected):
            stretch = _read_again(stretch, alone, read)
        corrected += stretch
    return corrected


def _could_be_digit(word: Word) -> bool:
    return _is_digit_like(word) or (word.confidence < SURE and word.text not in NEIGHBOURS)


def _is_digit_like(word: Word) -> bool:
    return word.text in NUMBER_WORDS or word.text in HOMOPHONES or word.text in REPEATS


def _is_worth_reading(stretch: list[Word], alone: bool, expected: bool) -> bool:
    numbers = sum(word.text in NUMBER_WORDS for word in stretch)
    alike = sum(map(_is_digit_like, stretch))
    if all(word.confidence >= SURE and _is_digit_like(word) for word in stretch):
        return False
    if alone:
        return alike > 0 if expected else (numbers >= 2 and len(stretch) >= 4 and alike * 5 >= len(stretch) * 2)
    return numbers >= 3


def _read_again(stretch: list[Word], alone: bool, read: Callable[[float, float], list[Word]]) -> list[Word]:
    if alone:
        return read(max(stretch[0].start - 2 * MARGIN_S, 0), stretch[-1].end + 2 * MARGIN_S) or stretch
    # Within a sentence, only what lies between two real number words is safe to replace.
    places = [index for index, word in enumerate(stretch) if word.text in NUMBER_WORDS]
    inner = stretch[places[0] : places[-1] + 1]
    if not all(word.text in DIGITS or word.text not in NUMBER_WORDS for word in inner):
        return stretch  # an amount, in which "to" and "for" are likely to be words
    if all(map(_is_digit_like, inner)):
        return stretch
    start, end = inner[0].start, inner[-1].end
    again = [w for w in read(max(start - MARGIN_S, 0), end + MARGIN_S) if start < (w.start + w.end) / 2 < end]
    return stretch[: places[0]] + (again or inner) + stretch[places[-1] + 1 :]


def corrected_choice(words: list[Word], choices: Sequence[str], read: Callable[[], list[Word]]) -> list[Word]:
    """A short, doubtful answer becomes a choice if it sounds clearly like one. Anything else stands."""
    said = f" {' '.join(word.text for word in words)} "
    longest = max(len(choice.split()) for choice in choices)
    if any(f" {choice} " in said for choice in choices) or len(words) > longest + 1:
        return words
    if all(word.confidence >= SURE for word in words):
        return words
    again = read()
    is_choice = " ".join(word.text for word in again) in choices
    return again if is_choice and all(word.confidence >= SURE for word in again) else words
