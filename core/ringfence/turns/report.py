"""The one account of a turn. Whoever is told of a turn reads it through a view in views.py."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, TypedDict

from ..api.party import Party
from ..api.results import Metadata

Outcome = Literal["pending", "answered", "blocked", "failed", "interrupted"]
CAUSES = (
    "failedPreprocessor",
    "failedPostprocessor",
    "failedModel",
    "failedPrivateEntry",
    "failedSynthesis",
    "failedRecognition",
)
FAILURE_KEYS = frozenset(("failClosed", *CAUSES))
turn_being_run: ContextVar[tuple[str | None, str | None]] = ContextVar("the call's and the turn's ids, for logs")


class Words(TypedDict):
    user: str  # as the whole chain passed them
    assistant: str  # as far as they were heard


@dataclass(frozen=True)
class Step:
    """One processor, model request, tool or failed speech engine. Times are milliseconds from the turn's start."""

    kind: str
    name: str
    verdict: str
    start: float
    duration: float
    version: str | None = None  # of a processor; None for the working copy
    error: str | None = None  # the failure's reason and frames


@dataclass(frozen=True, kw_only=True)
class TurnReport:
    id: str
    at: float
    party: Party
    channel: str
    outcome: Outcome
    transcript: str  # unchecked
    joined: bool  # it includes the turn before
    superseded: bool  # the next turn includes it
    words: Words | None
    withdrawn: dict[str, Words]  # what is left of earlier turns, by their ids, now that a guard has withdrawn from them
    reply: str
    blocked_by: str | None
    metadata: Metadata
    steps: tuple[Step, ...]
    timings: dict[str, float]

    @property
    def versions(self) -> dict[str, dict[str, str | None]]:
        """Of the processors that ran."""
        kinds = ("preprocessor", "postprocessor")
        return {f"{kind}s": {step.name: step.version for step in self.steps if step.kind == kind} for kind in kinds}

    @property
    def skipped(self) -> list[Step]:
        """The processors that failed, and that the turn went on without."""
        fatal = {(kind, self.metadata.get(f"failed{kind.title()}")) for kind in ("preprocessor", "postprocessor")}
        failed = (step for step in self.steps if step.kind.endswith("processor") and step.verdict == "failed")
        return [step for step in failed if (step.kind, step.name) not in fatal]
