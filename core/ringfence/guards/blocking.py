"""Guards that block a turn."""

import re
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from ..api.call import RECENT_TURNS
from ..api.messages import ChatMessage, as_read_by_model, text_of
from ..api.processors import PreProcessor, check_seconds
from ..api.results import Block, Proceed
from ..api.user import User
from ..api.vocabulary import MAX_PHRASE_CHARS, MAX_PHRASES
from ..common.words import UNSPACED, plain_words
from .options import as_list, current_input, own_or_built_in, with_defaults

_UNSPACED = re.compile(f"([{UNSPACED}])")


def rate_limit(
    turns: int = 30,
    per_seconds: float = 60,
    response: str | None = None,
    **options: Any,
) -> PreProcessor:
    """Block a caller who takes more than `turns` turns in `per_seconds`, over all their calls."""
    check_seconds("per_seconds", per_seconds)
    if not 0 < turns < RECENT_TURNS:
        raise ValueError(f"`turns` must be from 1 to {RECENT_TURNS - 1}.")

    def execute(user: User, messages: list[ChatMessage], channel: str) -> Proceed | Block:
        since = time.time() - per_seconds
        over = sum(moment > since for moment in user.recent_turns) > turns
        return Block(own_or_built_in(response, "rate_limited"), {"rateLimited": True}) if over else Proceed()

    return PreProcessor(**with_defaults(options, "rate-limit", "Limits each caller's turns", 1), execute=execute)


def block_list(
    phrases: Iterable[str] = (),
    *,
    callers: Iterable[str] = (),
    response: str | None = None,
    **options: Any,
) -> PreProcessor:
    """Block turns that may hold one of the phrases as whole words, and every turn from one of the callers."""
    phrases = as_list("phrases", phrases)
    banned = {_words(phrase) for phrase in phrases} - {()}
    lengths = set(map(len, banned))
    blocked_callers = {"".join(plain_words(caller)) for caller in as_list("callers", callers)}

    def holds_phrase(text: str) -> bool:
        words = _words(text)
        return any(words[start : start + length] in banned for length in lengths for start in range(len(words)))

    def execute(user: User, messages: list[ChatMessage], channel: str) -> Proceed | Block:
        readings = {text_of(messages), unquote(text_of(map(as_read_by_model, messages))), *current_input().alternatives}
        said = any(map(holds_phrase, readings))
        known = any("".join(plain_words(name)) in blocked_callers for name in (user.id, user.phone) if name)
        return Block(own_or_built_in(response, "blocked")) if said or known else Proceed()

    defaults = with_defaults(options, "block-list", "Blocks listed phrases and callers", 20)
    defaults.setdefault("listen_for", [each for each in phrases if len(each) <= MAX_PHRASE_CHARS][:MAX_PHRASES])
    return PreProcessor(**defaults, execute=execute)


def _words(text: str) -> tuple[str, ...]:
    """In a script with no spaces, each character counts as a word."""
    words = plain_words(text)
    return words if text.isascii() else tuple(_UNSPACED.sub(r" \1 ", " ".join(words)).split())
