"""What user code can ask of the call that it runs in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..common.digits import replace_digits

TransferFailure = Literal["busy", "no_answer", "declined", "failed"]


@dataclass(frozen=True)
class Say:
    text: str
    interruptible: bool = True
    language: str = ""  # at the time of asking; the server fills it in


@dataclass(frozen=True)
class HangUp:
    pass


@dataclass(frozen=True)
class Transfer:
    number: str
    asked_by: str = ""  # the kind of job, which the server fills in
    warm: bool = False
    briefing: str | None = field(default=None, repr=False)  # why they are calling; without it, their own words

    @property
    def is_models_choice(self) -> bool:
        return self.asked_by in ("model", "tool")


@dataclass(frozen=True)
class HandOff:
    agent: str  # the name of another on the same server
    history: bool = True


@dataclass(frozen=True)
class SendKeys:
    keys: str = field(repr=False)


@dataclass(frozen=True)
class Expect:
    """What the caller is likely to say next. It guides recognition, and never limits what they can say."""

    digits: int | None = None
    choices: Sequence[str] = ()
    vocabulary: Sequence[str] = field(
        default=(), compare=False, repr=False
    )  # the agent's and the call's; the server adds it
    kind: Literal["date", "email", "phone_number", "spelling"] | None = None
    day_first: bool | None = None  # in a date that is all numbers
    region: str = "US"  # of a phone number that has no country code
    question: str = field(default="", compare=False, repr=False)  # the agent's last words; the server adds it

    @property
    def is_number(self) -> bool:
        return self.digits is not None or self.kind == "phone_number"


@dataclass(frozen=True)
class AddVocabulary:
    phrases: Sequence[str] = field(repr=False)


@dataclass(frozen=True)
class Spell:
    text: str = field(repr=False)


@dataclass(frozen=True)
class SetLanguage:
    language: str


@dataclass(frozen=True)
class EnterPrivately:
    handler: str  # "module:function"
    digits: int | None
    snapshot: str | None = None  # the version that asked, where the handler is; the server fills it in


@dataclass(frozen=True)
class Withdraw:
    """Takes digits out of what is kept of the call."""

    digits: str = field(repr=False)
    replacement: str
    turns: int  # how many before this one held some of them

    def apply(self, text: str) -> str:
        return replace_digits(text, self.digits, self.replacement)


Effect = HangUp | Transfer | HandOff | SendKeys | Expect | EnterPrivately  # these wait for their turn to commit
Action = Say | Withdraw | AddVocabulary | Spell | SetLanguage | Effect
