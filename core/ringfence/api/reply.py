"""The answer to a turn on a text channel."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Reply:
    type: Literal["text", "preprocessor_blocked", "failed"]
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, dict[str, str | None]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # the processors that failed, and were left out
