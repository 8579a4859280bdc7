"""What each reader may see of a turn."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..api.reply import Reply
from .report import CAUSES, FAILURE_KEYS, Outcome, Step, TurnReport


def for_caller(turn: TurnReport, listed_keys: Collection[str]) -> dict[str, Any]:
    """Their own words and the reply. What guards add to the text, or note about it, is not for them."""
    return {
        "transcript": turn.transcript,
        "reply": turn.reply,
        "outcome": turn.outcome,
        "joined": turn.joined,
        "blockedBy": turn.blocked_by,
        "metadata": {key: value for key, value in turn.metadata.items() if key in FAILURE_KEYS or key in listed_keys},
        "timings": turn.timings,
    }


def for_operator(turn: TurnReport) -> dict[str, Any]:
    """Everything. It is also what a recording keeps."""
    passed, steps = turn.words["user"] if turn.words else "", [vars(step) for step in turn.steps]
    return for_caller(turn, turn.metadata) | {"versions": turn.versions, "passed": passed, "steps": steps}


def for_text_client(turn: TurnReport) -> Reply:
    """It holds the API key, or is the user's own program."""
    skipped = list(dict.fromkeys(step.name for step in turn.skipped))
    if turn.outcome == "blocked":
        return Reply("preprocessor_blocked", turn.reply, turn.metadata, turn.versions, skipped)
    return Reply("failed" if turn.outcome == "failed" else "text", turn.reply, turn.metadata, turn.versions, skipped)


def for_store(turn: TurnReport) -> dict[str, Any]:
    """Only words that passed every guard. A block's response or a guard's metadata may quote those that did not."""
    party = turn.party
    who = {"user_id": party.identity, "call_id": party.call_id, "channel": turn.channel, "thread": party.thread}
    details = {name: getattr(turn, name) for name in ("joined", "superseded", "blocked_by", "timings")}
    details["causes"] = _causes(turn)
    unchecked = any(step.kind == "preprocessor" for step in turn.skipped)
    words = None if unchecked or turn.superseded or turn.outcome == "failed" else turn.words
    return {
        "turn": who | {"key": turn.id, "at": turn.at, "outcome": turn.outcome, "words": words, "details": details},
        "steps": [vars(step) | {"turn_key": turn.id} for step in turn.steps],
        "withdrawn": turn.withdrawn,
    }


@dataclass(frozen=True)
class Measurements:
    """For metrics and spans: no words, and no caller's number."""

    call_id: str
    turn_id: str
    at: float
    channel: str
    outcome: Outcome
    causes: dict[str, str]  # of an apology, each with the processor's name if it has one
    steps: tuple[Step, ...]
    timings: dict[str, float]


def for_telemetry(turn: TurnReport) -> Measurements:
    return Measurements(
        turn.party.call_id, turn.id, turn.at, turn.channel, turn.outcome, _causes(turn), turn.steps, turn.timings
    )


def _causes(turn: TurnReport) -> dict[str, str]:
    # The turn that supersedes a failed one makes its apology, and is counted for it.
    failure = {} if turn.superseded else {key: turn.metadata[key] for key in CAUSES if key in turn.metadata}
    return {key: name if isinstance(name, str) else "" for key, name in failure.items()}
