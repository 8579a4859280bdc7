"""Ready-made processors. Each also takes a processor's own options, such as `name` and `priority`."""

import re
import time
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from ..api.call import RECENT_TURNS, current_call
from ..api.messages import ChatMessage, TextMessage, text_of
from ..api.processors import PostProcessor, PreProcessor, check_seconds
from ..api.results import Block, Proceed, Rewrite
from ..api.user import User
from ..common.errors import RingfenceError
from ..common.words import plain_words

_DIGIT_RUN = re.compile(r"\d(?:[\s.,*_\u2010-\u2015\u200b-]{0,5}\d){12,}")
_CARD_LENGTHS = range(13, 20)


def redact_card_numbers(replacement: str = "[card number]", **options: Any) -> PreProcessor:
    """Replace payment card numbers before the model sees them.

    Keyed and typed numbers must pass the Luhn check. A spoken one need only be long enough, since one
    misheard digit fails the check and leaves the rest of the card intact.
    """

    def execute(user: User, messages: list[ChatMessage], channel: str) -> Proceed:
        spoken = _was_spoken()
        redacted = [
            TextMessage(_without_cards(each.text, replacement, spoken)) if each.type == "text" else each
            for each in messages
        ]
        return Proceed() if redacted == messages else Proceed(redacted, {"cardRedacted": True})

    defaults: dict[str, Any] = {"name": "redact-card-numbers", "description": "Hides card numbers", "priority": 10}
    return PreProcessor(**defaults | options, execute=execute)


def rate_limit(
    turns: int = 30,
    per_seconds: float = 60,
    response: str = "That's a lot of requests. Please wait a moment and try again.",
    **options: Any,
) -> PreProcessor:
    """Block a caller who takes more than `turns` turns in `per_seconds`, over all their calls."""
    check_seconds("per_seconds", per_seconds)
    if not 0 < turns < RECENT_TURNS:
        raise ValueError(f"`turns` must be from 1 to {RECENT_TURNS - 1}.")

    def execute(user: User, messages: list[ChatMessage], channel: str) -> Proceed | Block:
        since = time.time() - per_seconds
        over = sum(moment > since for moment in user.recent_turns) > turns
        return Block(response, {"rateLimited": True}) if over else Proceed()

    defaults: dict[str, Any] = {"name": "rate-limit", "description": "Limits each caller's turns", "priority": 1}
    return PreProcessor(**defaults | options, execute=execute)


def block_list(
    phrases: Iterable[str] = (),
    *,
    callers: Iterable[str] = (),
    response: str = "Sorry, I can't help with that.",
    **options: Any,
) -> PreProcessor:
    """Block turns that hold one of the phrases as whole words, and every turn from one of the callers."""
    banned = {plain_words(phrase) for phrase in _as_list("phrases", phrases)} - {()}
    lengths = set(map(len, banned))
    blocked_callers = {"".join(plain_words(caller)) for caller in _as_list("callers", callers)}

    def execute(user: User, messages: list[ChatMessage], channel: str) -> Proceed | Block:
        words = plain_words(text_of(messages))
        said = any(words[start : start + length] in banned for length in lengths for start in range(len(words)))
        known = any("".join(plain_words(name)) in blocked_callers for name in (user.id, user.phone) if name)
        return Block(response) if said or known else Proceed()

    defaults: dict[str, Any] = {
        "name": "block-list",
        "description": "Blocks listed phrases and callers",
        "priority": 20,
    }
    return PreProcessor(**defaults | options, execute=execute)


def redact_reply(
    secrets: Iterable[str] = (), *, patterns: Iterable[str] = (), replacement: str = "redacted", **options: Any
) -> PostProcessor:
    """Take card numbers, the secrets and matches of the regular expressions out of the reply."""
    # A secret is still a secret with spaces, punctuation or Markdown between its characters.
    letters = [re.findall(r"[^\W_]", secret) for secret in sorted(_as_list("secrets", secrets), key=len, reverse=True)]
    finders = [re.compile(r"[\W_]{0,8}".join(each), re.IGNORECASE) for each in letters if each]
    finders += map(re.compile, _as_list("patterns", patterns))

    def execute(user: User, message: object, response: str, channel: str) -> Rewrite:
        response = _without_cards(response, replacement, False)
        for finder in finders:
            response = finder.sub(lambda _: replacement, response)
        return Rewrite(response or " ")  # an empty reply would mean "no change"

    defaults: dict[str, Any] = {
        "name": "redact-reply",
        "description": "Hides secrets",
        "priority": 1000,
        "required": True,
    }
    return PostProcessor(**defaults | options, execute=execute)


def _as_list(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"`{name}` takes a list of strings, not one string.")
    return list(values)


def _was_spoken() -> bool:
    try:
        heard = current_call().input
    except RingfenceError:  # called directly, by a unit test
        return False
    return heard is not None and heard.source == "spoken"


def _without_cards(text: str, replacement: str, any_long_number: bool) -> str:
    return _DIGIT_RUN.sub(lambda run: replacement if any_long_number or _holds_card(run[0]) else run[0], text)


def _holds_card(run: str) -> bool:
    """The card may have other figures next to it, such as its expiry date, with or without a space."""
    groups = re.findall(r"\d+", run)
    digits, edges = "".join(groups), {0, *accumulate(map(len, groups))}
    spans = {(start, start + length) for start in edges for length in _CARD_LENGTHS if start + length in edges}
    if len(digits) > 16:
        spans |= {span for length in (15, 16) for span in ((0, length), (len(digits) - length, len(digits)))}
    return any(_passes_luhn(digits[start:end]) for start, end in spans)


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) << index % 2 for index, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in doubled) % 10 == 0
