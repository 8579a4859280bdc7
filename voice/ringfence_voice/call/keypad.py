"""Gathers DTMF keys into entries. An entry ends at `#`, at its expected length, or after a gap."""

import math
from dataclasses import dataclass, replace

from ringfence.api.call import MAX_DIGITS

KEYS = frozenset("0123456789*#ABCD")
RUN_ON_S = 1.5  # a key this soon after an entry's last is more of that entry
MENU_KEYS = 3  # so few in a row may be choices made ahead of their menus


@dataclass(frozen=True)
class KeyedEntry:
    keys: str
    began: float
    may_run_on: bool = False  # it was cut at its expected length, and the caller may not have finished

    @property
    def text(self) -> str:
        return self.keys.removesuffix("#") or self.keys


class Keypad:
    def __init__(self) -> None:
        self.keys = ""
        self.deadline = math.inf
        self.began = self._last_at = -math.inf
        self._in_a_row = 0
        self._runs_on = False
        self._stray = ""

    def is_stray(self, key: str, now: float) -> bool:
        """The `#` after a full entry. After a private one, a digit too many is still part of the secret."""
        if key in self._stray and not self.keys and self.is_warm(now):
            self._last_at, self._runs_on, self._in_a_row = now, False, 0
            return True
        return False

    def is_warm(self, now: float) -> bool:
        """The last key's tone may still be sounding, and another key may follow it."""
        return now < self._last_at + RUN_ON_S

    def press(self, key: str, now: float, length: int | None, gap: float, private: bool) -> KeyedEntry | None:
        """The entry, if this ends it."""
        if not self.is_warm(now):
            self._in_a_row, self._runs_on = 0, self._runs_on and bool(self.keys)
        self._in_a_row = 0 if key == "#" else self._in_a_row + 1
        length = 1 if key == "#" else None if self._runs_on and not private else length
        if (entry := self.add(key, now, length, gap)) is None:
            return None
        self._stray = "0123456789*#" if private and key != "#" else "#"
        self._runs_on = not private and length is not None and self._in_a_row > MENU_KEYS
        return replace(entry, may_run_on=self._runs_on)

    def add(self, keys: str, now: float, length: int | None, gap: float) -> KeyedEntry | None:
        """A private entry's digits may also be spoken."""
        self.began = self.began if self.keys else now
        self.keys, self._last_at, self.deadline, self._stray = self.keys + keys, now, now + gap, ""
        return self.take() if len(self.keys) >= (length or MAX_DIGITS) else None

    def erase(self, now: float) -> None:
        """Take back the last key of the entry so far. The gap starts again."""
        if self.keys:
            self.keys, self._in_a_row = self.keys[:-1], max(self._in_a_row - 1, 0)
            self.deadline, self._last_at = now + self.deadline - self._last_at if self.keys else math.inf, now

    def take(self) -> KeyedEntry:
        entry, self.keys, self.deadline = KeyedEntry(self.keys, self.began), "", math.inf
        return entry


def check_key(key: object) -> str:
    if not (isinstance(key, str) and key in KEYS):
        raise ValueError("a key must be one of 0-9, *, #, A-D")
    return key
