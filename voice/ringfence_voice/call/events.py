"""What the floor is told (facts), and what it asks for (verbs)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ringfence import Input
from ringfence.api.actions import Effect, EnterPrivately, Expect, HandOff, SendKeys, Transfer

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
class Typing:
    """The caller is writing a message, and so is still there."""


@dataclass(frozen=True)
class KeyErased:
    pass


@dataclass(frozen=True)
class ReplyStarted:
    turn: int


@dataclass(frozen=True)
class TurnSettled:
    """Its outcome is known, and any reply is with the speaker."""

    turn: int
    failed: bool = False


@dataclass(frozen=True)
class EffectPending:
    turn: int
    effect: Effect


@dataclass(frozen=True)
class CommitAwaited:
    """The turn will give no sign of an answer until it has been committed."""

    turn: int


@dataclass(frozen=True)
class Committed:
    turn: int
    effects: Sequence[Effect] = ()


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


@dataclass(frozen=True)
class HandedOff:
    """Another agent has the call."""

    transfer_to: str | None


@dataclass(frozen=True)
class HandOffRefused:
    """The call goes on as it was, so a private entry that was due still is."""


@dataclass(frozen=True)
class MachineFound:
    """The greeting went to a machine, so a hang-up or a transfer that was to follow it is off."""


Event = (
    SpeechStarted | SpeechEnded | KeyPressed | Typed | ReplyStarted | TurnSettled | EffectPending | Committed
    | CommitAwaited | VoiceStarted | VoiceFinished | TimePassed | Held | Dismissed | TransferFailed | MachineFound
    | Typing | KeyErased | HandedOff | HandOffRefused | Effect
)  # fmt: skip


@dataclass(frozen=True)
class PauseSpeech:
    pass


@dataclass(frozen=True)
class ResumeSpeech:
    pass


@dataclass(frozen=True)
class Interrupt:
    """Stop answering the turn in progress, and drop whatever has not been heard of its reply."""


@dataclass(frozen=True)
class Answer:
    turn: int
    text: str
    input: Input
    continues: bool = False  # it supersedes the turn before, and includes it
    interruptible: bool = True
    silence: float = 0.0
    lost: bool = False  # there are no words, and the turn fails
    expect: Expect = Expect()


@dataclass(frozen=True)
class AnswerPrivately:
    turn: int
    entry: EnterPrivately
    digits: str = field(repr=False)


@dataclass(frozen=True)
class Commit:
    """The caller can no longer continue this turn. Answer with Committed."""

    turn: int


@dataclass(frozen=True)
class MuteRecording:
    """The caller's sound since then has turned out to be private."""

    since: float


@dataclass(frozen=True)
class SayPhrase:
    name: str  # of a field of Phrases


@dataclass(frozen=True)
class RefuseTransfer:
    """Tell the caller and the model that it cannot be tried."""


@dataclass(frozen=True)
class End:
    reason: str
    transfer: Transfer | None = None
    hand_off: HandOff | None = None


Command = (
    PauseSpeech | ResumeSpeech | Interrupt | Answer | AnswerPrivately | Commit | MuteRecording | SayPhrase | SendKeys
    | RefuseTransfer | End
)  # fmt: skip
