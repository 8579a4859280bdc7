"""What a synthesizer must offer. It serves several calls at a time: on threads, or on an event loop if `async`."""

from collections.abc import AsyncIterable, Awaitable, Iterable
from typing import Protocol, runtime_checkable

Audio = bytes | Iterable[bytes] | AsyncIterable[bytes]


@runtime_checkable
class Synthesizer(Protocol):
    """It may also have `remote`, `with_language(tag)`, `warm()` and `close()`: see docs/speech.md."""

    sample_rate: int

    def synthesize(self, text: str) -> Audio | Awaitable[Audio]:
        """A sentence as 16-bit mono PCM, in pieces of any size."""
