"""The handle through which user code steers the call."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Any, Literal

from .actions import (
    Action,
    AddVocabulary,
    EnterPrivately,
    Expect,
    HandOff,
    HangUp,
    Say,
    SendKeys,
    SetLanguage,
    Spell,
    Transfer,
    TransferFailure,
    Withdraw,
)
from .language import choose_language
from .party import Direction, check_name
from .scope import current_scope
from .vocabulary import MAX_CALL_PHRASES, MAX_PHRASE_CHARS, check_vocabulary

VOICE = "voice"
MAX_DIGITS = 64
MAX_CHOICES = 500
MAX_BRIEFING_CHARS = 400
RECENT_TURNS = 201
EARLIER_TURNS = 20
PRIVATE_ENTRY = "[private entry]"
UNCLEAR_NUMBER = "[unclear number]"
PHONE_NUMBER = re.compile(r"\+[1-9][0-9]{4,14}")


@dataclass(frozen=True)
class Input:
    """How a turn arrived. `words` is the recognizer's own text, before numbers became figures."""

    source: Literal["spoken", "keyed", "typed"] = "typed"
    words: str = ""
    confidence: float = 1.0
    word_confidences: Sequence[tuple[str, float]] = field(default=(), repr=False)  # if the recognizer gives them
    alternatives: Sequence[str] = field(default=(), repr=False)  # other plausible readings, the likeliest first
    expected_digits: int | None = None  # as `expect_digits` had asked
    prompt: str = field(default="", repr=False)  # the end of what the agent last said, as the history has it
    earlier: Sequence[str] = field(default=(), repr=False)  # the end of each recent turn, as this guard left it
    value: str | None = field(default=None, repr=False)  # the expected answer in its normal form, if this is one
    is_history: bool = False  # an earlier turn, checked again because another agent has handed the call over


@dataclass
class Call:
    id: str
    caller: str | None  # None if withheld, and for browsers
    called: str | None
    state: dict[str, Any]  # JSON values that last as long as the call
    _request: Callable[[Action], None] = field(repr=False)
    input: Input | None = None  # for preprocessors alone, since it is unchecked
    transcript: Sequence[dict[str, str]] = field(default=(), repr=False, kw_only=True)  # for `on_call_end` alone
    language: str = "en"
    _languages: Sequence[str] = field(default=(), repr=False)  # that the agent has declared
    direction: Direction = "inbound"
    failed_transfer: TransferFailure | None = None  # how the latest transfer went, since the call is still here

    def say(self, text: str, *, interruptible: bool = True) -> None:
        """Speak now, or after whatever is being said."""
        self._request(Say(str(text), interruptible))

    def spell(self, text: str) -> str:
        """Have the voice spell this wherever it occurs, for the rest of the call. Returns it as it is."""
        if not isinstance(text, str) or len(text) > MAX_PHRASE_CHARS:
            raise ValueError(f"spell takes a string of at most {MAX_PHRASE_CHARS} characters")
        self._request(Spell(text))
        return text

    def set_language(self, language: str) -> None:
        """Speak this language from now on, and hear it from the next turn."""
        self.language = choose_language(language, self._languages)
        self._request(SetLanguage(self.language))

    def hang_up(self) -> None:
        """End the call once this turn's reply has been heard."""
        self._request(HangUp())

    def transfer(self, number: str, *, warm: bool = False, briefing: str | None = None) -> None:
        """Pass the call to an E.164 number once this turn's reply has been heard. If that fails, the call goes on.

        In a `warm` one, whoever answers is told who is calling and why, and presses 1 to accept.
        `briefing` says why, in place of the caller's own guarded words.
        """
        if not isinstance(warm, bool):
            raise ValueError("`warm` must be True or False")
        if not (briefing is None or (warm and isinstance(briefing, str))):
            raise ValueError("`briefing` takes a string, and needs warm=True")
        # A model may have written it, and being wordy should not cost the caller their transfer.
        briefing = briefing and shorten(briefing, MAX_BRIEFING_CHARS, placeholder="")
        self._request(Transfer(check_phone_number(number), warm=warm, briefing=briefing))

    def hand_off(self, agent: str, *, history: bool = True) -> None:
        """Pass the call to the agent of that name on this server, once this turn's reply has been heard.

        It gets `state`, and as much of the `history` as its own guards pass.
        """
        if not isinstance(history, bool):
            raise ValueError("history must be True or False")
        self._request(HandOff(check_name("hand_off takes an agent's name, which", agent), history))

    def send_keys(self, keys: str) -> None:
        """Press these keys, after whatever is being said. Each `w` waits half a second."""
        if not (isinstance(keys, str) and re.fullmatch(f"[0-9*#A-Dw]{{1,{MAX_DIGITS}}}", keys)):
            raise ValueError(f"send_keys takes a string of 1 to {MAX_DIGITS} of 0-9, *, #, A-D, and w for a pause")
        self._request(SendKeys(keys))

    def expect_digits(self, count: int) -> None:
        self._request(Expect(digits=_check_count(count)))

    def expect_yes_or_no(self) -> None:
        self.expect_one_of(["yes", "no"])

    def expect_one_of(self, choices: Sequence[str]) -> None:
        if isinstance(choices, str) or not 0 < len(choices) <= MAX_CHOICES:
            raise ValueError(f"expect_one_of takes a list of 1 to {MAX_CHOICES} phrases")
        self._request(Expect(choices=[choice.lower().strip() for choice in choices]))

    def expect_spelling(self) -> None:
        self._request(Expect(kind="spelling"))

    def expect_date(self, *, day_first: bool | None = None) -> None:
        """Unless `day_first` is given, a date such as 01/02/2003 has no value."""
        if not isinstance(day_first, bool | None):
            raise ValueError("day_first must be True, False or None")
        self._request(Expect(kind="date", day_first=day_first))

    def expect_email(self) -> None:
        self._request(Expect(kind="email"))

    def expect_phone_number(self, region: str = "US") -> None:
        """`region` is the country of a number that is given without a country code."""
        from phonenumbers import SUPPORTED_REGIONS

        if region not in SUPPORTED_REGIONS:
            raise ValueError("region must be a country's two capital letters, such as US or GB")
        self._request(Expect(kind="phone_number", region=region))

    def add_vocabulary(self, phrases: Sequence[str]) -> None:
        """Listen for these too, such as the caller's name, for the rest of the call."""
        self._request(AddVocabulary(check_vocabulary("add_vocabulary", phrases, MAX_CALL_PHRASES)))

    def private_entry(self, handler: Callable[[str], Any], *, digits: int | None = None) -> None:
        """Give the caller's next digits to `handler` and to nothing else. The text that it returns is spoken."""
        if not hasattr(handler, "__name__") or _top_level_names(handler).get(handler.__name__) is not handler:
            raise ValueError("private_entry takes a function defined at the top level of a module")
        count = None if digits is None else _check_count(digits)
        self._request(EnterPrivately(f"{handler.__module__}:{handler.__name__}", count))

    def withdraw(self, digits: str, replacement: str, *, turns: int = 0) -> None:
        """Take a number, and any part of it, out of the recording and out of the last `turns` of `input.earlier`."""
        if not (re.fullmatch(f"[0-9]{{1,{MAX_DIGITS}}}", digits) and 0 <= turns <= EARLIER_TURNS):
            raise ValueError(f"withdraw takes 1 to {MAX_DIGITS} digits, and at most {EARLIER_TURNS} turns")
        self._request(Withdraw(digits, str(replacement), turns))


def _top_level_names(function: Callable[..., Any]) -> dict[str, Any]:
    """Of the module as it was when the function was defined. A test may have imported it again since."""
    return getattr(inspect.unwrap(function), "__globals__", None) or vars(sys.modules[function.__module__])


def check_phone_number(number: str) -> str:
    if not (isinstance(number, str) and PHONE_NUMBER.fullmatch(number)):
        raise ValueError("a transfer needs a number in E.164 form, such as +15550100")
    return number


def _check_count(count: int) -> int:
    if not isinstance(count, int) or not 0 < count <= MAX_DIGITS:
        raise ValueError(f"the number of digits must be from 1 to {MAX_DIGITS}")
    return count


def current_call() -> Call:
    """The call that this processor, tool, hook or model is running for."""
    call = current_scope("current_call()", needs_turn=True).call
    assert call
    return call
