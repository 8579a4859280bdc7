"""Input that is keyed, typed or private. Unlike speech, it does not cut a turn short, but waits for it."""

from collections import deque
from dataclasses import dataclass, replace

from ringfence import Input
from ringfence.api.actions import EnterPrivately, Expect

from ..language.answers import digits_in
from . import events as e
from .keypad import KeyedEntry, Keypad
from .private_entry import SpillFilter

PRIVATE_GAP_S = 6.0
MAX_WAITING = 8


@dataclass(frozen=True)
class Entry:
    text: str
    input: Input
    began: float
    may_run_on: bool = False
    private: EnterPrivately | None = None
    is_masked: bool = False

    @classmethod
    def keyed(cls, keys: KeyedEntry) -> "Entry":
        return cls(keys.text, Input("keyed", keys.keys), keys.began, keys.may_run_on)

    def commands(self, turn: int, continues: bool, expect: Expect) -> list[e.Command]:
        if self.private:
            return [e.MuteRecording(self.began), e.AnswerPrivately(turn, self.private, self.text)]
        answer = e.Answer(turn, self.text, self.input, continues, expect=expect)
        return [*[e.MuteRecording(self.began)] * self.is_masked, answer]


class Entries:
    def __init__(self, key_gap: float) -> None:
        self.private: EnterPrivately | None = None  # which the next digits go to
        self.keypad, self.spill = Keypad(), SpillFilter()
        self.waiting: deque[Entry] = deque()
        self._key_gap = key_gap
        self._private_keys_at: float | None = None

    def is_secret(self, now: float) -> bool:
        """During a private entry, and while its last key's tone may still be sounding."""
        return bool(self.private) or (self.keypad.began == self._private_keys_at and self.keypad.is_warm(now))

    def press(self, key: str, now: float, length: int | None) -> Entry | None:
        keys = self.keypad.press(key, now, length, PRIVATE_GAP_S if self.private else self._key_gap, bool(self.private))
        return Entry.keyed(keys) if keys else None

    def dictate(self, digits: str, now: float, request: EnterPrivately) -> Entry | None:
        keys = self.keypad.add(digits, now, request.digits, PRIVATE_GAP_S)
        return Entry.keyed(keys) if keys else None

    def screen(self, entry: Entry, now: float) -> Entry:
        """Give its digits to the private entry if one is due, and else hide any that spilled from the last."""
        if entry.private:
            return entry
        if self.private and (digits := digits_in(entry.text)):
            request, self.private, self._private_keys_at = self.private, None, entry.began
            self.spill.entered(digits, request.digits, now)
            return replace(entry, text=digits, private=request, may_run_on=False)
        text = self.spill.mask(entry.text, None)
        return (
            entry
            if text == entry.text
            else replace(entry, text=text, input=replace(entry.input, words=text), is_masked=True)
        )

    def queue(self, entry: Entry) -> None:
        if len(self.waiting) < MAX_WAITING:
            self.waiting.append(replace(entry, may_run_on=False))

    def clear(self) -> None:
        self.keypad.take()
        self.waiting.clear()
