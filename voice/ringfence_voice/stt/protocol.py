"""What a recognizer must offer. It serves several calls at a time. Any method may block, or be `async`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from ringfence.api.actions import Expect

from ..common.engine_calls import warm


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
    `unknown_words(phrases)`, which lists those that it can never give. docs/speech.md has the rest.
    """

    language: str  # such as "en"

    def open(self, phone_band: bool) -> Any:
        """Returns a `Recognition`. Called once for each call."""


class BatchRecognizer(ABC):
    """A base for engines that take a whole utterance at once."""

    language = "en"
    reads_every_pause = False  # if true, it is given the whole utterance again at each pause, and its words judge it

    @abstractmethod
    def transcribe(self, pcm: bytes) -> Transcript | Awaitable[Transcript]:
        """Add a parameter named `expect` to be given the vocabulary and what is expected."""

    def open(self, phone_band: bool) -> Any:
        return _Batch(self)


class _Batch:
    def __init__(self, engine: BatchRecognizer) -> None:
        self._engine = engine
        self._pcm = bytearray()

    def begin(self, expect: Expect) -> None:
        warm(self._engine)

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm

    def transcript(self, expect: Expect) -> Transcript | Awaitable[Transcript]:
        wants_expect = "expect" in inspect.signature(self._engine.transcribe).parameters
        return self._engine.transcribe(bytes(self._pcm), **{"expect": expect} if wants_expect else {})

    def next_utterance(self) -> None:
        self._pcm.clear()

    close = next_utterance
