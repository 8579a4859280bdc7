"""What the floor is told (facts), and what it asks for (verbs)."""

from dataclasses import dataclass

from ringfence import Input
from ringfence.api.actions import EnterPrivately, Expect, HangUp, Transfer

from ..listening.events import SpeechEnded as SpeechEnded


@dataclass(frozen=True)
class SpeechStarted:
    reply_left: float = 0.0  # seconds that the agent still had to say


@dataclass(frozen=True)
class KeyPressed:
    key: str


@dataclass(frozen=True)
class Typed:
    text: str


@dataclass(frozen=True)
class ReplyStarted:
    turn: int


@dataclass(frozen=True)
class TurnFinished:
    turn: int
    failed: bool = False


@dataclass(frozen=True)
class VoiceStarted:
    pass


@dataclass(frozen=True)
class VoiceFinished:
    pass


@dataclass(frozen=True)
class TimePassed:
    pass


@dataclass(frozen=True)
class Held:
    on: bool


@dataclass(frozen=True)
class Dismissed:
    """The server is stopping."""


@dataclass(frozen=True)
class TransferFailed:
    pass


Event = (
    SpeechStarted | SpeechEnded | KeyPressed | Typed | ReplyStarted | TurnFinished | VoiceStarted | VoiceFinished
    | TimePassed | Held | Dismissed | TransferFailed | Expect | EnterPrivately | HangUp | Transfer
)  # fmt: skip


@dataclass(frozen=True)
class PauseSpeech:
    pass


@dataclass(frozen=True)
class ResumeSpeech:
    pass


@dataclass(frozen=True)
class Interrupt:
    """Drop the turn in progress, and whatever has not been heard of its reply."""


@dataclass(frozen=True)
class Answer:
    turn: int
    text: str
    input: Input
    continues: bool = False  # join it to the turn before
    interruptible: bool = True
    silence: float = 0.0
    lost: bool = False  # there are no words, and the turn fails


@dataclass(frozen=True)
class AnswerPrivately:
    turn: int
    handler: str
    digits: str


@dataclass(frozen=True)
class SayPhrase:
    name: str  # of a field of Phrases


@dataclass(frozen=True)
class End:
    reason: str
    transfer_to: str | None = None


Command = PauseSpeech | ResumeSpeech | Interrupt | Answer | AnswerPrivately | SayPhrase | End
