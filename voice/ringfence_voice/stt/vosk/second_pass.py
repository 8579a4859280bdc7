"""When to decode speech again within a small grammar, and how much of that reading to believe.

A general language model prefers "for" and "to" to digits. A grammar of digits hears them well, but would
hear them in anything, so the first reading's other words compete in it: where they were really said, they win.
"""

from collections.abc import Callable, Sequence
from itertools import groupby

from ...language.english import number_words as english
from ...language.english.number_words import (
    AMOUNTS,
    DIGITS,
    HOMOPHONES,
    NUMBER_WORDS,
    REPEATS,
    TEENS,
    TENS,
    is_digit_like,
)
from ...language.english.words import FILLERS
from ..protocol import Word

UNKNOWN = "[unk]"
_DIGITS = (*DIGITS, "oh")
_RARER = (*TEENS, *TENS, "hundred", "thousand", *REPEATS)
# Vosk counts word pairs in these phrases, so repetition sets the odds: people dictate mostly single digits.
DIGIT_GRAMMAR = (
    *[" ".join(f"{first} {second}" for second in _DIGITS) for first in _DIGITS] * 12,
    *_DIGITS * 12,
    *(f"{digit} {word} {digit}" for word in _RARER for digit in DIGITS[:: 1 if word in TENS else 9]),
)
SURE = 0.95
MARGIN_S = 0.3
# Words that stand beside numbers in real sentences. They are never turned into digits.
NEIGHBOURS = english.UNITS.union(
    english.LABELS,
    english.MONTHS,
    english.STREETS - {"way"},  # which is mostly "eight"
    """amount and balance call dash from i'm is it's my no not o'clock order phone please point refund send sorry thank
    thanks that's transfer was wait with yes""".split(),
)
# Elsewhere these are mostly misheard digits, but between two groups of digits they were said.
# Vosk also hears "um", "then" and "or" there as the last three.
BETWEEN_GROUPS = FILLERS.union(english.CONNECTIVES, ("i'm", "than", "were")) - HOMOPHONES.keys()
GROUP_WORDS = 3


ReadDigits = Callable[[float, float, list[str]], list[Word]]  # from, to, and the words that may compete


def corrected_digits(words: list[Word], expected: bool, read: ReadDigits) -> list[Word]:
    kept = _between_groups(words)
    others = [word for word in words if word not in kept]

    def read_around_kept(start: float, end: float, rivals: list[str]) -> list[Word]:
        again = read(start, end, rivals + [word.text for word in kept])
        return [word for word in again if not any(_is_same_sound(word, each) for each in kept)]

    corrected: list[Word] = []
    for is_neighbour, group in groupby(others, lambda word: word.text in NEIGHBOURS):
        stretch = list(group)
        alone = len(stretch) == len(others)
        announced = bool(corrected) and corrected[-1].text in english.INTRODUCERS and stretch[-1] is words[-1]
        if not is_neighbour and _may_hide_digits(stretch, expected and alone):
            stretch = _read_again(stretch, alone, announced, read_around_kept)
        corrected += stretch
    return sorted(corrected + kept, key=lambda word: word.start) if kept else corrected


def _between_groups(words: list[Word]) -> list[Word]:
    runs = [list(run) for _, run in groupby(words, lambda word: word.text in BETWEEN_GROUPS)]
    return [
        word
        for before, run, after in zip(runs, runs[1:], runs[2:], strict=False)
        if run[0].text in BETWEEN_GROUPS and _is_group(before[-GROUP_WORDS:]) and _is_group(after[:GROUP_WORDS])
        for word in run
    ]


def _is_group(words: list[Word]) -> bool:
    return len(words) == GROUP_WORDS and sum(is_digit_like(word.text) for word in words) >= 2


def _is_same_sound(again: Word, first: Word) -> bool:
    return again.text == first.text or first.start < again.middle < first.end


def _may_hide_digits(stretch: list[Word], expected: bool) -> bool:
    alike = sum(is_digit_like(word.text) for word in stretch)
    if alike == len(stretch) and all(word.confidence >= SURE or word.text in HOMOPHONES for word in stretch):
        return False
    if expected:
        return alike > 0 or len(stretch) == 1
    if 2 * sum(word.text in AMOUNTS for word in stretch) >= alike:
        return False  # amounts, between which "to" and "for" are words
    numbers = sum(word.text in NUMBER_WORDS for word in stretch)
    return len(stretch) >= 4 and numbers > 0 and (alike * 5 >= len(stretch) * 2 or numbers >= 4)


def _read_again(stretch: list[Word], alone: bool, announced: bool, read: ReadDigits) -> list[Word]:
    margin = 2 * MARGIN_S if alone else MARGIN_S
    again = read(max(stretch[0].start - margin, 0), stretch[-1].end + margin, _rivals(stretch))
    again = again if alone else [word for word in again if word.middle > stretch[0].start]
    if len(again) > len(stretch) + 1 and not all(is_digit_like(word.text) for word in stretch):
        return stretch  # long words, such as a street's name, were cut up into digits
    if (alone or announced) and all(is_digit_like(word.text) for word in again):
        # The grammar's usual mistake is to drop a digit that the first reading had.
        if len(again) < len(stretch) and all(is_digit_like(word.text) for word in stretch):
            return stretch
        dropped = [
            word for word in stretch if word.text in DIGITS and not any(_overlap(word, other) for other in again)
        ]
        return sorted(again + dropped, key=lambda word: word.start) if again else stretch
    # Within a sentence, only what lies inside a string of single digits is safe to replace.
    places = [index for index, word in enumerate(stretch) if word.text in NUMBER_WORDS]
    if len(places) < 4 or any(stretch[index].text not in DIGITS for index in places):
        return stretch
    start, end = stretch[places[0]].start, stretch[places[-1]].end
    inner = [word for word in again if start < word.middle < end]
    if len(inner) < len(places) or not all(is_digit_like(word.text) for word in inner):
        return stretch
    return stretch[: places[0]] + inner + stretch[places[-1] + 1 :]


def _overlap(first: Word, second: Word) -> bool:
    return min(first.end, second.end) - max(first.start, second.start) > -0.02


def _rivals(stretch: list[Word]) -> list[str]:
    """A short word is most likely a digit itself if it was doubted, or if it stands amid many."""
    places = [index for index, word in enumerate(stretch) if is_digit_like(word.text)]
    amid = range(places[0], places[-1]) if len(places) >= 4 and len(places) * 3 >= len(stretch) * 2 else ()
    return [
        word.text
        for index, word in enumerate(stretch)
        if index not in places
        and not ((1 < len(word.text) < 7 or word.text == "a") and (word.confidence < SURE or index in amid))
    ]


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
