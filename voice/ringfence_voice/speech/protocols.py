"""What a speech engine must offer. Engines may block: they run on threads, several calls at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ringfence.actions import Expect


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float = 1.0
    raw: str | None = None  # the first reading, if `text` is a corrected one


class Recognition(Protocol):
    """One utterance, as 16-bit mono PCM at 16 kHz."""

    def feed(self, pcm: bytes) -> None: ...

    def transcript(self) -> Transcript:
        """Everything said so far. Called at each pause; more audio may follow."""

    def close(self) -> None: ...


@runtime_checkable
class Recognizer(Protocol):
    language: str  # such as "en"

    def start(self, expect: Expect) -> Recognition: ...


@runtime_checkable
class Synthesizer(Protocol):
    sample_rate: int

    def synthesize(self, text: str) -> Iterable[bytes]:
        """A sentence as 16-bit mono PCM, in one piece or several."""


class BatchRecognizer(ABC):
    """A base for engines that take a whole utterance at once."""

    language = "en"

    @abstractmethod
    def transcribe(self, pcm: bytes) -> Transcript: ...

    def start(self, expect: Expect) -> Recognition:
        return _Batch(self)


class _Batch:
    def __init__(self, engine: BatchRecognizer) -> None:
        self._engine = engine
        self._pcm = bytearray()

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm

    def transcript(self) -> Transcript:
        return self._engine.transcribe(bytes(self._pcm))

    def close(self) -> None:
        self._pcm.clear()
