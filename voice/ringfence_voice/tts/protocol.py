"""What a synthesizer must offer. It may block: it runs on threads, several calls at a time."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable


@runtime_checkable
class Synthesizer(Protocol):
    sample_rate: int

    def synthesize(self, text: str) -> Iterable[bytes]:
        """A sentence as 16-bit mono PCM, in one piece or several."""
