"""Finding a secret number in a conversation, however its digits are spread over words, parts and turns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ..api.call import Input
from .number_context import ASKS_FOR_ANOTHER_NUMBER, LINKING_WORDS, MAX_TURNS_BETWEEN, Placed, place_groups

CLOSE_WORDS, MAX_WORDS_BETWEEN = 2, 12
MAX_ODD_GAPS = 4
NAMED_WITHIN_CHARS = 60
MAX_REST_DIGITS = 9


@dataclass
class Candidate:
    """Consecutive groups that may be one number."""

    groups: list[Placed]
    digits: str
    is_spoken: bool
    is_asked_for: bool  # it ends in another kind of number, which the agent has just asked for
    is_named: Callable[[], bool]  # words before it name this kind of secret
    starts_run: bool
    ends_run: bool

    @cached_property
    def edges(self) -> set[int]:
        """After how many digits each break comes."""
        return set(accumulate(len(each.digits) for each in self.groups[:-1]))

    @property
    def is_one_run(self) -> bool:
        return self.groups[0].run == self.groups[-1].run

    @property
    def is_whole_runs(self) -> bool:
        return self.starts_run and self.ends_run

    @property
    def is_close(self) -> bool:
        return all(not each.texts_back and len(each.words_before) <= CLOSE_WORDS for each in self.groups[1:])

    @property
    def is_scattered(self) -> bool:
        """So many turns lie between its groups that only strong evidence makes them one number."""
        return any(each.texts_back > MAX_TURNS_BETWEEN + 1 for each in self.groups[1:])

    @property
    def is_labelled(self) -> bool:
        return any(each.is_labelled for each in self.groups)

    @property
    def odd_gaps(self) -> int:
        """Those with words that do not merely link, and so may be a digit misheard."""
        gaps = (each.words_before for each in self.groups[1:] if not each.texts_back)
        return sum(not LINKING_WORDS.issuperset(words) for words in gaps)


class SecretKind(ABC):
    min_digits: int
    max_digits: int
    names: re.Pattern[str]

    @abstractmethod
    def is_certain(self, candidate: Candidate) -> bool: ...

    @abstractmethod
    def is_likely(self, candidate: Candidate) -> bool: ...

    def is_unfinished(self, candidate: Candidate) -> bool:
        return False


@dataclass
class Secret:
    groups: list[Placed]
    is_unfinished: bool = False


def find_secrets(
    kind: SecretKind, new_texts: Sequence[str], heard: Input, rest_from: tuple[int, int] | None = None
) -> list[Secret]:
    """Those that end in the new texts, which are counted on from `heard.earlier`.

    `rest_from` is the text and the place at which an unfinished one left off.
    """
    texts, first_new = [*heard.earlier, *new_texts], len(heard.earlier)
    groups = place_groups(texts)
    free = [True] * len(groups)
    is_prompted = bool(kind.names.search(heard.prompt[-NAMED_WITHIN_CHARS:]))
    wants_another = not is_prompted and bool(ASKS_FOR_ANOTHER_NUMBER.search(heard.prompt))

    def is_named(first: Placed) -> bool:
        start = first.group.start
        before = [*texts[first.text - 1 : first.text], texts[first.text][max(start - NAMED_WITHIN_CHARS, 0) : start]]
        return is_prompted or bool(kind.names.search(" ".join(before)[-NAMED_WITHIN_CHARS:]))

    def candidates(start: int) -> Iterator[Candidate]:
        digits, first = "", groups[start]
        for end in range(start, len(groups)):
            digits += (last := groups[end]).digits
            if not free[end] or (
                end > start and (len(digits) > kind.max_digits or not _may_follow(groups[end - 1], last))
            ):
                return
            if len(digits) >= kind.min_digits and last.text >= first_new:
                starts = not start or groups[start - 1].run != first.run or not free[start - 1]
                ends = end + 1 == len(groups) or groups[end + 1].run != last.run or not free[end + 1]
                asked = wants_another or last.run_digits == heard.expected_digits
                members, spoken = groups[start : end + 1], heard.source == "spoken"
                yield Candidate(members, digits, spoken, asked, lambda: is_named(first), starts, ends)

    def take(start: int, end: int, is_unfinished: bool) -> None:
        """With the short groups beside it, which may be an expiry date, or its own digits if it was miscounted."""
        while start and free[start - 1] and _is_short_neighbour(groups[start - 1], groups[start]):
            start -= 1
        while end < len(groups) and free[end] and _is_short_neighbour(groups[end], groups[end - 1]):
            end += 1
        free[start:end] = [False] * (end - start)
        secrets.append(Secret(groups[start:end], is_unfinished and end == len(groups)))

    secrets: list[Secret] = []
    tests: tuple[Callable[[Candidate], bool], ...] = (
        lambda each: each.is_one_run and kind.is_certain(each),
        kind.is_certain,
        lambda each: not each.is_scattered and kind.is_likely(each),
    )
    for test in tests:
        if test is tests[1] and rest_from and (rest := _rest(groups, free, rest_from)):
            take(rest.start, rest.stop, sum(len(groups[index].digits) for index in rest) < 4)
        for start in range(len(groups)):
            found = [each for each in candidates(start) if each.odd_gaps <= MAX_ODD_GAPS and test(each)]
            if found:
                take(start, start + len(found[-1].groups), kind.is_unfinished(found[-1]))
    return secrets


def _may_follow(first: Placed, second: Placed) -> bool:
    """Small numbers that stand far apart are quantities, not parts of one."""
    if not second.texts_back and len(second.words_before) <= CLOSE_WORDS:
        return True
    near = bool(second.texts_back) or len(second.words_before) <= MAX_WORDS_BETWEEN
    return near and all(each.is_whole_text or each.run_digits >= 3 for each in (first, second))


def _is_short_neighbour(other: Placed, own: Placed) -> bool:
    gap = max(other.group.start, own.group.start) - min(other.group.end, own.group.end)
    return other.run == own.run and gap <= 2 and len(other.digits) <= 4


def _rest(groups: list[Placed], free: list[bool], after: tuple[int, int]) -> range:
    start = next((index for index, each in enumerate(groups) if (each.text, each.group.start) >= after), len(groups))
    end, size = start, 0
    while end < len(groups) and free[end] and not groups[end].is_labelled:
        size += len(groups[end].digits)
        if size > MAX_REST_DIGITS or (end > start and not _may_follow(groups[end - 1], groups[end])):
            break
        end += 1
    return range(start, end)
