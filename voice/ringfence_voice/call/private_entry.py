"""Keeps a private entry's digits private after the entry has ended."""

import math
import re
from collections import deque
from collections.abc import Iterable
from difflib import SequenceMatcher

from ringfence.api.call import PRIVATE_ENTRY
from ringfence.common.digits import Group, digit_groups, replace_spans

SPILL_S = 1.5
SHORTEST_SECRET = 4
MAX_OTHER_WORDS = 3
ALIKE_FROM = 0.7


class SpillFilter:
    """Digits spill if the caller runs on past an entry, gives the rest of one that was cut short, or repeats one."""

    def __init__(self) -> None:
        self._secrets: deque[str] = deque(maxlen=8)
        self._lengths_elsewhere: set[int] = set()  # of entries that were made in another process
        self._ended_at = self._until = -math.inf
        self._was_short = self._is_latest_turn = self._is_asked_again = False

    @property
    def lengths(self) -> list[int]:
        """All that another process is told of the entries. Even a hash would give a PIN away."""
        return sorted({*map(len, self._secrets), *self._lengths_elsewhere})

    def entered_elsewhere(self, lengths: Iterable[int]) -> None:
        """Any number that is as long as one of them may be the same."""
        self._lengths_elsewhere = {each for each in lengths if each >= SHORTEST_SECRET}

    def entered(self, digits: str, expected: int | None, now: float) -> None:
        self._secrets.append(digits)
        self._ended_at, self._until, self._was_short = now, math.inf, len(digits) < (expected or 0)
        self._is_latest_turn, self._is_asked_again = True, False

    def turn_failed(self) -> None:
        """If it was the entry's, the apology asks for the secret again, and the caller may put a digit right."""
        self._is_asked_again = self._is_latest_turn

    def answered(self, aloud: bool) -> None:
        """The reply to the entry is over, so what the caller says now is an answer to it."""
        self._until = min(self._until, -math.inf if aloud else self._ended_at + SPILL_S)

    def moved_on(self) -> None:
        self._until = -math.inf
        self._was_short = self._is_latest_turn = self._is_asked_again = False

    def runs_on(self, began: float) -> bool:
        return began < min(self._until, self._ended_at + SPILL_S)

    def is_unanswered(self, began: float) -> bool:
        return began < self._until

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets or self._lengths_elsewhere)

    def may_hold_secret(self, digits: str) -> bool:
        """Allows for digits that were misheard, or missed."""
        if digits and (self._was_short or self._is_asked_again):
            return True
        if len(digits) < SHORTEST_SECRET - 1:
            return False
        return bool(self._lengths_elsewhere) or any(_are_alike(digits, each) for each in self._secrets.copy())

    def mask(self, text: str, spoken_at: float | None) -> str:
        groups = digit_groups(text) if self.has_secrets else []
        is_number = len(re.findall(r"[^\W\d_]+", replace_spans(text, _spans(groups), ""))) <= MAX_OTHER_WORDS
        over_reply = spoken_at is not None and spoken_at < self._until and sum(len(each.digits) for each in groups) > 2
        runs_on = spoken_at is not None and self.runs_on(spoken_at)
        if runs_on or self._is_asked_again or (is_number and (over_reply or self._was_short)):
            spilled = [each for each in groups if len(each.digits) > 1 or not each.in_words]
        elif sum(len(each.digits) for each in groups) in self._lengths_elsewhere:
            spilled = groups
        else:
            spilled = [each for each in groups if self._repeats(each.digits)]
        return replace_spans(text, _spans(spilled), PRIVATE_ENTRY)

    def _repeats(self, digits: str) -> bool:
        if len(digits) in self._lengths_elsewhere:
            return True
        return len(digits) >= SHORTEST_SECRET and any(
            len(secret) >= SHORTEST_SECRET and digits in secret * 3 for secret in self._secrets
        )


def _are_alike(first: str, second: str) -> bool:
    part, whole = sorted((first, second), key=len)
    windows = (whole[start : start + len(part)] for start in range(len(whole) - len(part) + 1))
    return any(SequenceMatcher(None, part, window).ratio() >= ALIKE_FROM for window in windows)


def _spans(groups: list[Group]) -> list[tuple[int, int]]:
    return [(each.start, each.end) for each in groups]
