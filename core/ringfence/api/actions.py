"""What user code can ask of the call that it runs in."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Say:
    text: str
    interruptible: bool = True


@dataclass(frozen=True)
class HangUp:
    pass


@dataclass(frozen=True)
class Transfer:
    number: str


@dataclass(frozen=True)
class Expect:
    """What the caller is likely to say next. It guides recognition, and never limits what they can say."""

    digits: int | None = None
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class EnterPrivately:
    handler: str  # "module:function"
    digits: int | None


Action = Say | HangUp | Transfer | Expect | EnterPrivately
