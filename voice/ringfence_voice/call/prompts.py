"""When the agent speaks up unasked: to ask the caller to hold, to repeat, or whether they are still there."""

import math

from ringfence import Pacing

HOLDING_EVERY_S = 7.0
MAX_REPEAT_REQUESTS = 2


class Prompts:
    def __init__(self, pacing: Pacing, now: float) -> None:
        self.holding_at, self.idle_at = math.inf, now + pacing.idle_after
        self._owes_repeat = False
        self._pacing = pacing
        self._repeat_requests = self._idle_prompts = 0

    def turn_began(self, since: float) -> None:
        self.holding_at, self._repeat_requests, self._idle_prompts = since + self._pacing.holding_after, 0, 0
        self._owes_repeat = False

    def voice_finished(self, now: float) -> None:
        self.holding_at = max(self.holding_at, now + self._pacing.holding_after)
        self.restart_idle(now)

    def restart_idle(self, now: float) -> None:
        self.idle_at = now + self._pacing.idle_after

    def caller_is_there(self, now: float) -> None:
        self._idle_prompts = 0
        self.restart_idle(now)

    def holding(self, now: float) -> str:
        self.holding_at = now + HOLDING_EVERY_S
        return "holding"

    def idle(self, now: float) -> str | None:
        """None once the caller has already been asked."""
        self.restart_idle(now)
        self._idle_prompts += 1
        return "idle" if self._idle_prompts == 1 else None

    def owe_repeat(self, is_tones: bool) -> None:
        """Speech could not be made out. If it was the end of a turn, the request must wait for that turn's reply."""
        self._repeat_requests += 1
        self._owes_repeat = self._repeat_requests <= MAX_REPEAT_REQUESTS and not is_tones

    def take_repeat(self) -> bool:
        was_owed, self._owes_repeat = self._owes_repeat, False
        return was_owed
