"""What a recognizer must offer. It may block: it runs on threads, several calls at a time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ringfence.api.actions import Expect


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float = 1.0
    raw: str | None = None  # the first reading, if `text` is a corrected one


class Recognition(Protocol):
    """One caller's speech, as 16-bit mono PCM at 16 kHz. Silence between utterances is not sent."""

    def feed(self, pcm: bytes) -> None: ...

    def transcript(self, expect: Expect) -> Transcript:
        """The utterance so far. Asked for at each pause; more of it may follow."""

    def next_utterance(self) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class Recognizer(Protocol):
    language: str  # such as "en"

    def open(self, phone_band: bool) -> Recognition:
        """Called once for each call."""


class BatchRecognizer(ABC):
    """A base for engines that take a whole utterance at once."""

    language = "en"

    @abstractmethod
    def transcribe(self, pcm: bytes) -> Transcript: ...

    def open(self, phone_band: bool) -> Recognition:
        return _Batch(self)


class _Batch:
    def __init__(self, engine: BatchRecognizer) -> None:
        self._engine = engine
        self._pcm = bytearray()

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm

    def transcript(self, expect: Expect) -> Transcript:
        return self._engine.transcribe(bytes(self._pcm))

    def next_utterance(self) -> None:
        self._pcm.clear()

    close = next_utterance
