"""What the floor knows, and what follows from it. Only `Floor` changes any of it."""

import math

from ringfence import Pacing
from ringfence.api.actions import Expect

from . import events as e
from .ending import Ending
from .entries import Entries
from .number_requests import NumberRequests
from .prompts import Prompts
from .turn_status import CallerSpeech, TurnStatus

NEVER = math.inf


class FloorState:
    def __init__(self, pacing: Pacing, now: float, transfer_to: str | None = None, can_transfer: bool = False) -> None:
        self.expect, self.entries = Expect(), Entries(pacing.key_gap)
        self.speaking = self.ended = self._continuing = self._held = False
        self.ending, self._limit_at = Ending(transfer_to, can_transfer), now + pacing.max_call
        self._turn = TurnStatus(0, self.expect, settled=True, committed=True)
        self._keypad, self._spill, self._prompts = self.entries.keypad, self.entries.spill, Prompts(pacing, now)
        self._requests = NumberRequests()
        self._caller: CallerSpeech | None = None
        self._held_back: e.Event | None = None

    @property
    def thinking(self) -> bool:
        return not self._turn.settled

    @property
    def at_rest(self) -> bool:
        is_busy = self.thinking or self.speaking or self._turn.is_open
        return not (is_busy or self._caller or self._keypad.keys or self.entries.waiting)

    @property
    def replying(self) -> bool:
        return self._turn.replied and self.speaking and not self._caller

    @property
    def awaits_private_entry(self) -> bool:
        return self._turn.wants_private_entry or bool(self.entries.private)

    @property
    def deadline(self) -> float | None:
        times = [self._limit_at]
        if not self._held:
            silent = self.thinking and not (self.speaking or self._caller)
            times += (
                self._keys_due,
                self._prompts.holding_at if silent else NEVER,
                self._prompts.idle_at if self.at_rest else NEVER,
            )
            times.append(NEVER if self._continuing else self._turn.closes_at or NEVER)
        return None if self.ended or min(times) == NEVER else min(times)

    @property
    def _keys_due(self) -> float:
        return NEVER if self.entries.private and self._caller else self._keypad.deadline
