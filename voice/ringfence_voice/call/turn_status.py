"""What the floor knows of the latest turn, and the rule for when the caller can no longer continue it."""

from dataclasses import dataclass, field

from ringfence.api.actions import Effect, EnterPrivately, Expect, HandOff, HangUp, Transfer

CONTINUATION_S = 1.5  # speech that starts this soon after a turn's last word is more of that turn
OVER_S = 0.3  # with so little of a reply left, the caller is answering it instead
NEARLY_DONE_S = 0.9  # with so little of a reply left, "yes" is an answer and no backchannel


@dataclass(frozen=True)
class CallerSpeech:
    began: float
    reply_left: float

    @property
    def is_over_reply(self) -> bool:
        return self.reply_left > NEARLY_DONE_S


@dataclass
class TurnStatus:
    number: int
    expect: Expect  # under which it was heard
    open_until: float | None = None  # None once it is to be committed
    is_keyed: bool = False
    awaits_commit: bool = False
    replied: bool = False
    settled: bool = False
    committed: bool = False
    failed: bool | None = None  # until it has been counted
    pending: list[Effect] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.open_until is not None

    @property
    def wants_private_entry(self) -> bool:
        return self.is_open and any(isinstance(each, EnterPrivately) for each in self.pending)

    @property
    def closes_at(self) -> float | None:
        """A caller who has had no sign of an answer may go on at any time."""
        return self.open_until if self.is_keyed or self.awaits_commit or self.replied or self.settled else None

    def may_be_continued(self, now: float, reply_left: float) -> bool:
        if not self.is_open or (self.closes_at is not None and now >= self.closes_at):
            return False
        is_final = any(isinstance(each, HangUp | Transfer | HandOff) for each in self.pending)
        return self.is_keyed or is_final or not (self.settled and self.replied) or reply_left > OVER_S
