"""The record of one turn."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from ..api.call import Input
from ..api.messages import ChatMessage, text_of
from ..api.results import Metadata
from ..common.failure import Failure

Outcome = Literal["pending", "answered", "blocked", "failed"]
CAUSES = (
    "failedPreprocessor",
    "failedPostprocessor",
    "failedModel",
    "failedPrivateEntry",
    "failedSynthesis",
    "failedRecognition",
)
RESERVED_KEYS = {"failClosed", *CAUSES}
turn_being_run: ContextVar[tuple[str | None, str | None]] = ContextVar("the call's and the turn's ids, for logs")


@dataclass(frozen=True)
class Step:
    """One processor, model request or tool. Times are milliseconds from the start of the turn."""

    kind: str
    name: str
    verdict: str
    start: float
    duration: float
    version: str | None = None  # of a processor; None for the working copy
    error: str | None = None  # the failure's reason and frames


@dataclass
class Turn:
    messages: list[ChatMessage]  # as they arrived
    input: Input = field(default_factory=Input)
    passed: list[ChatMessage] = field(default_factory=list)  # as the whole chain let them through
    outcome: Outcome = "pending"
    reply: str = ""
    blocked_by: str | None = None
    replaces: str | None = None  # the id of the turn before, if this one includes it
    abandoned: bool = False  # the caller went on before the guards had finished
    metadata: Metadata = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid4().hex, repr=False)
    at: float = field(default_factory=time.time, repr=False)
    began: float = field(default_factory=time.perf_counter, repr=False)

    @property
    def transcript(self) -> str:
        return text_of(self.messages)

    @property
    def ending(self) -> str:
        return "interrupted" if self.outcome == "pending" else self.outcome

    @property
    def joined(self) -> bool:
        return self.replaces is not None

    @property
    def versions(self) -> dict[str, dict[str, str | None]]:
        """Of the processors that ran."""
        kinds = ("preprocessor", "postprocessor")
        return {f"{kind}s": {step.name: step.version for step in self.steps if step.kind == kind} for kind in kinds}

    @property
    def failed(self) -> bool:
        return self.outcome == "failed"

    @property
    def ran_tool(self) -> bool:
        return any(step.kind == "tool" for step in self.steps)

    def add_metadata(self, metadata: Metadata | None) -> None:
        """Merge a processor's metadata, less the keys that only Ringfence may set."""
        self.metadata |= {key: value for key, value in (metadata or {}).items() if key not in RESERVED_KEYS}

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

    def fail(self, apology: str, **cause: Any) -> None:
        self.outcome, self.reply = "failed", apology
        self.metadata |= cause | {"failClosed": True}
