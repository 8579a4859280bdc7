"""A turn is a transaction. To answer quickly it starts as a guess, since the caller may go on.

    open ── commit ────> committed ──┐
      └──── supersede ─> superseded ─┴── nothing holds it ──> ended

While it is open, its changes to the call's state and its actions wait. Committing carries them out, and superseding
drops them. Guards, tools and unheard speech each hold the turn, and when the last lets go it ends, in one report.
Nothing else sets a turn's outcome, and nothing here does I/O.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, Protocol
from uuid import uuid4

from ..api.actions import Effect
from ..api.call import VOICE, Input
from ..api.messages import ChatMessage, text_of
from ..api.on_failure import OnFailure
from ..api.party import Party
from ..api.phrases import Phrases
from ..api.results import Metadata
from ..common.failure import Failure
from .confirmation import Confirmation
from .history import Exchange
from .languages import Languages
from .report import FAILURE_KEYS, Outcome, Step, TurnReport

State = dict[str, Any]
GRAVITY = ("passed", "replaced", "interrupted", "failed")


class TurnOwner(Protocol):
    party: Party
    channel: str
    state: State
    languages: Languages

    def turn_committed(self, turn: "Turn", effects: Sequence[Effect]) -> None: ...

    def turn_ended(self, turn: "Turn") -> None: ...


class Turn:
    def __init__(self, owner: TurnOwner, messages: Sequence[ChatMessage], input: Input) -> None:
        self.id, self.at, self.began = uuid4().hex, time.time(), time.perf_counter()
        self.phase: Literal["open", "committed", "superseded"] = "open"
        self.transcript, self.input = text_of(messages), input  # the caller's own words
        self.messages = list(messages)  # what the chain is given
        self.joined = False
        self.exchange = Exchange(self.id)
        self.outcome: Outcome = "pending"
        self.reply, self.metadata = "", Metadata()
        self.blocked_by: str | None = None
        self.on_failure: OnFailure | None = None  # what it has in place of the apology
        self.steps: list[Step] = []
        self.timings: dict[str, float] = {}
        self.withdrawn_from: list[Exchange] = []
        self.actions_asked = 0
        self.asks: Confirmation | None = None  # its reply ends in this question
        self.answers: Confirmation | None = None  # it comes straight after this one
        self.delivered = False  # its outcome was handed to the channel
        self.heard_out = False
        self._owner = owner
        self._draft: State | None = None
        self._language: str | None = None  # if it has set one while open
        self._pending: list[Effect] = []
        self._holds = 0
        self._ended = False

    # Effects

    @property
    def state(self) -> State:
        """Values are replaced and never changed in place, so a shallow copy keeps them apart."""
        if self.phase == "committed":
            return self._owner.state
        if self._draft is None:  # not before: an earlier turn's tool may still be running
            self._draft = dict(self._owner.state)
        return self._draft

    @property
    def language(self) -> str:
        return self._language or self._owner.languages.current

    @property
    def phrases(self) -> Phrases:
        return self._owner.languages.phrases(self.language)

    def set_language(self, language: str) -> None:
        """For its own reply at once, and for the call when it commits."""
        if self.phase == "committed":
            self._owner.languages.switch_to(language)
        else:
            self._language = language

    def defer(self, effect: Effect) -> None:
        self._pending.append(effect)

    def commit(self) -> None:
        if self.phase == "open":
            self.phase = "committed"
            if self._draft is not None:
                self._owner.state.clear()
                self._owner.state.update(self._draft)
            self._owner.languages.switch_to(self.language)
            self._language = None
            self._owner.turn_committed(self, self._pending)
            self._end_if_due()

    def supersede(self) -> None:
        if self.phase == "open":
            self.phase = "superseded"
            self._end_if_due()

    # Lifetime

    def hold(self) -> None:
        self._holds += 1

    def release(self) -> None:
        self._holds -= 1
        self._end_if_due()

    @contextmanager
    def held(self) -> Iterator[None]:
        self.hold()
        try:
            yield
        finally:
            self.release()

    def _end_if_due(self) -> None:
        if not (self._ended or self._holds or self.phase == "open"):
            self._ended = True
            self._owner.turn_ended(self)

    # Outcome. A failure replaces any other, and nothing replaces a failure.

    def answer(self, reply: str) -> None:
        if self.outcome == "pending":
            self.outcome, self.reply = "answered", reply

    def block(self, response: str, guard: str | None) -> None:
        if self.outcome == "pending":
            self.outcome, self.reply, self.blocked_by = "blocked", response, guard

    def fail(self, apology: str, **cause: Any) -> None:
        if not self.failed:
            self.outcome, self.reply, self.blocked_by = "failed", apology, None
            self.metadata |= cause | {"failClosed": True}

    def fail_as(self, on_failure: OnFailure | None, **cause: Any) -> None:
        """With a preprocessor's `on_failure`, or else the apology."""
        self.fail(self.phrases.apology, **cause)
        if on_failure and not self.on_failure:
            self.on_failure = on_failure
            self.reply = on_failure.words(self.language, self.phrases, self._owner.channel == VOICE)

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"

    @property
    def owes_apology(self) -> bool:
        """It failed, and the caller will not hear that from this turn."""
        return self.failed and (self.phase == "superseded" or not self.delivered)

    @property
    def leaves_history(self) -> bool:
        """The caller says it again."""
        return self.phase == "superseded" or (self.failed and not self.ran_tool)

    @property
    def ran_tool(self) -> bool:
        return any(step.kind == "tool" for step in self.steps)

    # Record

    def add_metadata(self, metadata: Metadata | None) -> None:
        """Merge a processor's metadata, less the keys that only Ringfence may set."""
        self.metadata |= {key: value for key, value in (metadata or {}).items() if key not in FAILURE_KEYS}

    def add_step(
        self,
        kind: str,
        name: str,
        verdict: str,
        began: float,
        version: str | None = None,
        failure: Failure | None = None,
    ) -> None:
        start, duration = (round(each * 1000, 2) for each in (began - self.began, time.perf_counter() - began))
        self.steps.append(Step(kind, name, verdict, start, duration, version, failure.describe() if failure else None))

    def merge_steps(self, kind: str) -> None:
        """Into one for each name, with their time together and the gravest verdict."""
        merged: dict[str, Step] = {}
        for step in (each for each in self.steps if each.kind == kind):
            first = merged.get(step.name, replace(step, duration=0))
            gravest = max(first, step, key=lambda each: GRAVITY.index(each.verdict))
            merged[step.name] = replace(gravest, start=first.start, duration=round(first.duration + step.duration, 2))
        self.steps = [*(each for each in self.steps if each.kind != kind), *merged.values()]

    def report(self) -> TurnReport:
        return TurnReport(
            id=self.id,
            at=self.at,
            party=self._owner.party,
            channel=self._owner.channel,
            outcome="interrupted" if self.outcome == "pending" or self.phase == "superseded" else self.outcome,
            transcript=self.transcript,
            joined=self.joined,
            words=self.exchange.words() if self.exchange.asked else None,
            withdrawn={each.turn_id: each.words() for each in self.withdrawn_from if each.asked},
            superseded=self.phase == "superseded",
            reply=self.reply,
            blocked_by=self.blocked_by,
            metadata=dict(self.metadata),
            steps=tuple(self.steps),
            timings=dict(self.timings),
        )
