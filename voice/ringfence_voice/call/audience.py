"""Who is told what is happening on a call: the caller's client, the operator's watchers, and the recording."""

import logging
from collections.abc import Callable, Collection, Sequence

from ringfence.api.party import Party
from ringfence.turns.report import TurnReport
from ringfence.turns.views import for_caller, for_operator

from .line import Clock, Line, Notice
from .recording import Recording

log = logging.getLogger("ringfence")
Watcher = Callable[[Party, Notice], None]


class Audience:
    def __init__(
        self,
        party: Party,
        line: Line,
        clock: Clock,
        watchers: Sequence[Watcher],
        recording: Recording | None,
        client_metadata: Collection[str],
    ) -> None:
        self.recording, self.has_left = recording, False
        self._party, self._line, self._clock, self._watchers = party, line, clock, watchers
        self._client_metadata = client_metadata

    def show(self, notice: Notice, to_caller: Notice | None = None) -> None:
        self.has_left |= notice["type"] == "ended"
        self._line.notify(to_caller or notice)
        for watch in self._watchers:
            watch(self._party, notice)
        if self.recording and notice["type"] != "state":
            self.recording.note(notice, self._clock.time())

    def show_turn(self, number: int, turn: TurnReport) -> None:
        log.info("call %s: turn %d %s in %.0f ms", self._party.call_id, number, turn.outcome, turn.timings["wait"])
        head = {"type": "reply", "turn": number}
        self.show(head | for_operator(turn), head | for_caller(turn, self._client_metadata))
