"""A turn of a simulated call, as a test sees it."""

from dataclasses import dataclass, field
from typing import Any

from ringfence import Conversation


@dataclass
class HeardTurn:
    """A turn, from the caller's side. One with the outcome "none" stands for input that made no turn."""

    transcript: str = ""
    reply: str = ""
    outcome: str = "none"
    blocked_by: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict, repr=False)
    steps: list[dict[str, Any]] = field(default_factory=list, repr=False)
    model_requests: list[Conversation] = field(default_factory=list)
    audible: str = ""  # the words that really played, from the turn's start until the next
    spoken: str = ""  # what the voice was given in that time, with numbers and symbols as they are said
