"""What the store is told of one conversation: its turns, and a call's own facts or a text conversation's state."""

import json
import time
from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from ..api.actions import Withdraw
from ..api.agent import AgentConfig
from ..api.call import EARLIER_TURNS, VOICE
from ..api.party import MAX_NAME_CHARS, Party
from ..api.transcript import transcript_of
from ..common.failure import Failure
from ..store import Store
from ..workers.wire import encode
from .history import Exchange
from .languages import Languages
from .report import TurnReport, Words
from .views import for_store

Row = dict[str, Any]


class Record:
    """Nothing here waits for the store. On a text channel, only the turns and the state are written."""

    def __init__(self, agent: AgentConfig, store: Store, party: Party, channel: str, languages: Languages) -> None:
        self.key, self.started_at = uuid4().hex, time.time()
        self.outcome = "answered"
        self.details: dict[str, str] = {}  # transport, transferred_to, handed_from, handed_to
        self.recording: str | None = None  # its path, without the files' endings
        self._agent, self._store, self._party, self._languages = agent, store, party, languages
        self._is_call = channel == VOICE
        self._ended_at: float | None = None
        self._reason: str | None = None
        self._totals = {"turn_count": 0, "blocks": 0, "failures": 0}
        self._any_failed = False
        self._events = 0
        self._spoken: dict[str | int, Row] = {}  # by a turn's id, or an event's number
        self._stored_state: Row = {}

    @property
    def transcript(self) -> list[dict[str, str]]:
        return transcript_of(sorted(self._spoken.values(), key=lambda entry: entry["at"]))

    def begin(self) -> None:
        if self._is_call:
            self._write()

    def end(self, reason: str, at: float, recent: Iterable[Exchange] = ()) -> None:
        """The `recent` turns are written again if they have changed: no turn reports what a hook withdraws."""
        if self._is_call and self._ended_at is None:
            self._ended_at, self._reason = at, reason
            left = {each.turn_id: each.words() for each in recent if each.was_rewritten and each.asked}
            self._replace_words(left)
            self._write(withdrawn=left)

    def said(self, text: str) -> None:
        """Heard outside any turn's reply, such as the greeting."""
        self._spoken[self._events] = {"at": time.time(), "assistant": text}
        self._add_event("said", time.time(), assistant=text)

    def note(self, text: str) -> None:
        """Something else that happened on the call, in our own words and never the caller's."""
        self._add_event("note", time.time(), text=text)

    def hook_ran(self, name: str, at: float, failure: Failure | None) -> None:
        self._any_failed |= failure is not None
        verdict, error = ("failed", failure.describe()) if failure else ("passed", None)
        duration = round((time.time() - at) * 1000, 2)
        self._add_event("hook", at, name=name, verdict=verdict, duration=duration, error=error)

    def recalled(self, state: Row) -> None:
        self._stored_state = dict(state)

    def turn_ended(self, turn: TurnReport, source: str, language: str, state: Row) -> None:
        record = for_store(turn)
        record["turn"]["details"] |= {"source": source, "language": language}
        if not self._is_call:
            self._store.record(record | self._changes_to(state))
            return
        record["turn"]["call_key"] = self.key
        self._totals["turn_count"] += not turn.superseded
        self._totals["blocks"] += turn.outcome == "blocked"
        self._totals["failures"] += turn.outcome == "failed"
        self._any_failed |= turn.outcome == "failed" or any(step.verdict == "failed" for step in turn.steps)
        if words := record["turn"]["words"]:
            self._spoken[turn.id] = {"at": turn.at} | words
        self._replace_words(turn.withdrawn)
        self._write(**record)

    def withdraw(self, withdrawal: Withdraw) -> None:
        """From a part that has ended, when a guard of the agent that now has the call recognizes a number."""
        turns = [(key, entry) for key, entry in self._spoken.items() if isinstance(key, str)][-EARLIER_TURNS:]
        left: dict[str, Words] = {}
        for key, entry in turns:
            words: Words = {"user": withdrawal.apply(entry["user"]), "assistant": withdrawal.apply(entry["assistant"])}
            if not words.items() <= entry.items():
                left[key] = words
        if left:
            self._replace_words(left)
            self._store.record({"withdrawn": left})

    def _replace_words(self, left: dict[str, Words]) -> None:
        for turn_id in left.keys() & self._spoken.keys():
            self._spoken[turn_id] |= left[turn_id]

    def _changes_to(self, state: Row) -> Row:
        before = self._stored_state
        if not (self._party.user_id and (state or before)):
            return {}
        try:  # a model runs in this process, so nothing has yet held what it put there to JSON
            self._stored_state = after = json.loads(encode(state), parse_constant=lambda _: None)
        except (TypeError, ValueError, RecursionError):
            return {}
        put = {key: value for key, value in after.items() if key not in before or repr(before[key]) != repr(value)}
        return {"state": (put, before.keys() - after.keys())}

    def _add_event(self, type: str, at: float, **details: Any) -> None:
        event = {"call_key": self.key, "number": self._events, "at": at, "type": type, "details": details}
        self._events += 1
        if self._is_call:
            self._write(event=event)

    def _write(self, **more: Any) -> None:
        party, live = self._party, self._store.live_calls
        (live.discard if self._ended_at else live.add)(self.key)
        call = self._totals | {
            "key": self.key,
            "call_id": party.call_id,
            "user_id": party.identity,
            "direction": "outbound" if party.outbound else "inbound",
            "caller": _storable(party.caller),
            "called": _storable(party.called),
            "started_at": self.started_at,
            "ended_at": self._ended_at,
            "outcome": self.outcome,
            "reason": _storable(self._reason),
            "blocked": self._totals["blocks"] > 0,
            "failed": self._any_failed or self.outcome == "failed",
            "details": self.details | {"language": self._languages.current},
        }
        # A throwaway store, as in a test, has no outbox: nothing there may reach the real receiver.
        posts = bool(self._ended_at and self._agent.webhook and self._store.url)
        self._store.record({"call": call, "recording": self.recording, "posts": posts} | more)


def _storable(text: str | None) -> str | None:
    """A peer chooses some of these, and PostgreSQL would refuse a whole batch for one NUL."""
    return text and "".join(filter(str.isprintable, text))[:MAX_NAME_CHARS]
