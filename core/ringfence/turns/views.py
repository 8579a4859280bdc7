"""What the store is told of a turn. This is where words that did not pass the chain are left out."""

from typing import Any

from ..api.party import Party
from .turn import Turn


def record_of(party: Party, channel: str, turn: Turn) -> dict[str, Any]:
    who = {"user_id": party.identity, "call_id": party.call_id, "channel": channel, "thread": party.thread}
    steps = [{key: value for key, value in vars(step).items() if key != "start"} for step in turn.steps]
    return {
        "turn": who | {"key": turn.id, "at": turn.at, "outcome": turn.ending, "words": _words(turn)},
        "steps": [step | {"turn_key": turn.id} for step in steps],
        "replaces": turn.replaces,
    }


def _words(turn: Turn) -> dict[str, str] | None:
    """A block's response or a guard's metadata may quote what was blocked, so neither is kept."""
    # A text channel goes on past a guard that failed, with words that the guard might have removed.
    skipped = any(step.kind == "preprocessor" and step.verdict == "failed" for step in turn.steps)
    if skipped or turn.abandoned or turn.failed or not turn.passed:
        return None
    parts = (part.text if part.type == "text" else f"[{part.media_type}]" for part in turn.passed)
    return {"user": "\n".join(parts), "assistant": turn.reply}
