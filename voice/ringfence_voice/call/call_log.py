"""The log of a recorded call. Its end is written again when a guard withdraws a number."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from ringfence import Input
from ringfence.api.actions import Withdraw
from ringfence.api.call import EARLIER_TURNS
from ringfence.guards.redacting import NumberRedactor

from .line import Notice

WORDS = ("text", "transcript", "passed", "reply", "metadata")
REMEMBERED_WITHDRAWALS = 8


@dataclass
class Logged:
    notice: Notice
    offset: int  # in the log
    caller_bytes: int  # of the caller's audio, by then
    hides_caller: bool = False
    hides_agent: bool = False


class CallLog:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._entries: list[Logged] = []
        self._turns: list[int] = []  # where each transcript is among them
        self._withdrawals: list[tuple[Withdraw, int]] = []  # each with the number of turns by then

    def add(self, notice: Notice, caller_bytes: int) -> None:
        if notice["type"] == "transcript":
            self._turns.append(len(self._entries))
        if notice["type"] == "reply":  # it repeats the caller's own words
            for withdrawal, _ in self._withdrawals[-REMEMBERED_WITHDRAWALS:]:
                notice = notice | {key: _without(notice[key], withdrawal) for key in ("transcript", "metadata")}
        self._entries.append(Logged(notice, self._file.tell(), caller_bytes))
        self._write_from(len(self._entries) - 1)

    def withdraw(self, withdrawal: Withdraw) -> None:
        """From the turns that held it, and one more in case two were joined. This runs on the event loop."""
        self._withdrawals.append((withdrawal, len(self._turns)))
        self._remove(withdrawal, len(self._turns), withdrawal.turns + 2)

    def redact(self, redactors: Sequence[NumberRedactor]) -> None:
        """At the end: from turns further back, and those that an earlier guard kept from these guards."""
        for withdrawal, count in self._withdrawals:
            self._remove(withdrawal, count)
        for redactor in redactors:
            earlier: deque[str] = deque(maxlen=EARLIER_TURNS)
            for count, index in enumerate(self._turns, 1):
                turn = self._entries[index].notice
                (text,), withdrawals = redactor.redact([turn["text"]], Input(turn["source"], earlier=earlier))
                earlier.append(text)
                for withdrawal in withdrawals:
                    self._remove(withdrawal, count)

    def _remove(self, withdrawal: Withdraw, turns: int, reach: int = EARLIER_TURNS) -> None:
        """From what surrounds the first so many turns' last one. The reply to a joined turn comes after the next."""
        start = self._turns[max(turns - reach, 0)] if self._turns else len(self._entries)
        end = self._turns[turns + 2] if turns + 2 < len(self._turns) else None
        for entry in self._entries[start:end]:
            before = entry.notice
            entry.notice = before | {key: _without(before[key], withdrawal) for key in WORDS if key in before}
            if before["type"] == "transcript":
                entry.hides_caller |= entry.notice != before
            else:
                entry.hides_agent |= any(entry.notice.get(key) != before.get(key) for key in ("text", "reply"))
        self._write_from(start)

    def _write_from(self, start: int) -> None:
        for entry in self._entries[start : start + 1]:
            self._file.seek(entry.offset)
        for entry in self._entries[start:]:
            entry.offset = self._file.tell()
            self._file.write(json.dumps(entry.notice).encode() + b"\n")
        self._file.truncate()

    def hidden_caller(self) -> Iterator[tuple[int, int]]:
        """The stretches of the caller's audio, in bytes, that held a withdrawn number."""
        since = 0
        for turn in map(self._entries.__getitem__, self._turns):
            if turn.hides_caller:
                yield since, turn.caller_bytes
            since = turn.caller_bytes

    def hidden_agent(self) -> Iterator[tuple[float, float | None]]:
        """The times at which the agent repeated one: from the turn that it answered to the next, if there was one."""
        since, is_hidden = 0.0, False
        for entry in self._entries:
            if entry.notice["type"] == "transcript":
                if is_hidden:
                    yield since, entry.notice["at"]
                since, is_hidden = entry.notice["at"], False
            is_hidden |= entry.hides_agent
        if is_hidden:
            yield since, None


def _without(value: Any, withdrawal: Withdraw) -> Any:
    match value:
        case str():
            return withdrawal.apply(value)
        case dict():
            return {key: _without(each, withdrawal) for key, each in value.items()}
        case list():
            return [_without(each, withdrawal) for each in value]
    return value
