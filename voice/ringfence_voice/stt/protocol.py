"""What a recognizer must offer. It may block: it runs on threads, several calls at a time."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ringfence.api.actions import Expect


@dataclass(frozen=True)
class Word:
    text: str
    start: float = 0.0  # seconds into the utterance
    end: float = 0.0
    confidence: float = 1.0

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class Transcript:
    text: str
    confidence: float = 1.0
    raw: str | None = None  # the first reading, if `text` is a corrected one
    words: Sequence[Word] = ()
    alternatives: Sequence[str] = ()  # other plausible readings, the likeliest first


@dataclass(frozen=True)
class Vocabulary:
    """What is known at start-up. `Expect.vocabulary` has all of it, and whatever has been added since."""

    examples: tuple[str, ...] = ()  # the agent's own
    keywords: tuple[str, ...] = ()  # that its guards listen for


class Recognition(Protocol):
    """One caller's speech, as 16-bit mono PCM at 16 kHz. Silence between utterances is not sent.

    It may also have `begin(expect)`, which is called before an utterance's first audio.
    """

    def feed(self, pcm: bytes) -> None: ...

    def transcript(self, expect: Expect) -> Transcript:
        """The utterance so far. Asked for at each pause; more of it may follow."""

    def next_utterance(self) -> None: ...

    def close(self) -> None: ...


@runtime_checkable
class Recognizer(Protocol):
    """It may also have `with_vocabulary(vocabulary)`, which returns the recognizer to use for one agent, and
    `unknown_words(phrases)`, which lists those that it can never give.
    """

    language: str  # such as "en"

    def open(self, phone_band: bool) -> Recognition:
        """Called once for each call."""


class BatchRecognizer(ABC):
    """A base for engines that take a whole utterance at once."""

    language = "en"

    @abstractmethod
    def transcribe(self, pcm: bytes) -> Transcript:
        """Add a parameter named `expect` to be given the vocabulary and what is expected."""

    def open(self, phone_band: bool) -> Recognition:
        return _Batch(self)


class _Batch:
    def __init__(self, engine: BatchRecognizer) -> None:
        self._engine = engine
        self._pcm = bytearray()

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm

    def transcript(self, expect: Expect) -> Transcript:
        wants_expect = "expect" in inspect.signature(self._engine.transcribe).parameters
        return self._engine.transcribe(bytes(self._pcm), **{"expect": expect} if wants_expect else {})

    def next_utterance(self) -> None:
        self._pcm.clear()

    close = next_utterance
