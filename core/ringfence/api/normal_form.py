"""An answer of the kind that was expected, as it is written."""

from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class NormalForm:
    text: str  # the whole turn
    value: str | None = None  # None if the answer is incomplete or ambiguous
    progress: Literal["partial", "may go on", "complete"] = "partial"


class AnswerReader(Protocol):
    def __call__(self, *parts: str) -> NormalForm | None:
        """Reads the parts of one turn. None if they are no answer of that kind."""
