"""Guards that hide a secret and let the rest through."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..api.actions import Withdraw
from ..api.call import MAX_DIGITS, Input
from ..api.messages import ChatMessage, TextMessage, as_read_by_model
from ..api.processors import PostProcessor, PreProcessor
from ..api.results import Proceed, Rewrite
from ..api.translations import TRANSLATIONS
from ..api.user import User
from ..common.digits import replace_spans
from .cards import Cards, may_end_inside_card
from .number_context import MAX_TURNS_BETWEEN
from .options import as_list, call_if_any, current_input, own_or_built_in, with_defaults
from .secret_numbers import Secret, SecretKind, find_secrets
from .social_security import SocialSecurityNumbers

TO_BE_CONTINUED = "…"  # after the replacement. It is all that a later turn, perhaps on another server, has to go by
MAX_WITHDRAWALS = 8
SHARED_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE  # which `regex` numbers as `re` does


@dataclass(frozen=True)
class NumberRedactor:
    """A preprocessor's handler."""

    kind: SecretKind
    own_replacement: str | None
    phrase: str  # the built-in replacement's name
    metadata_key: str

    @property
    def replacement(self) -> str:
        return own_or_built_in(self.own_replacement, self.phrase)

    @cached_property
    def _replaced(self) -> re.Pattern[str]:
        """A replacement in any language, since a call may change its own in the middle of a number."""
        known = TRANSLATIONS[self.phrase].values() if self.own_replacement is None else [self.own_replacement]
        return re.compile(f"(?:{'|'.join(map(re.escape, filter(None, known))) or '(?!)'})({TO_BE_CONTINUED})?")

    def __call__(self, user: User, messages: list[ChatMessage], channel: str) -> Proceed:
        parts = list(map(as_read_by_model, messages))
        texts = [part.text if part.type == "text" else "" for part in parts]
        redacted, withdrawals = self.redact(texts, current_input())
        if redacted == texts:
            return Proceed()
        if call := call_if_any():
            for each in withdrawals:
                call.withdraw(each.digits, each.replacement, turns=each.turns)
        changes = zip(messages, texts, redacted, strict=True)
        return Proceed(
            [part if old == new else TextMessage(new) for part, old, new in changes], {self.metadata_key: True}
        )

    def redact(self, texts: Sequence[str], heard: Input) -> tuple[list[str], list[Withdraw]]:
        """The texts of one turn, and what must be taken out of whatever else holds the same digits."""
        first_new = len(heard.earlier)
        secrets = find_secrets(self.kind, texts, heard, self._left_off([*heard.earlier, *texts], first_new))
        secrets = [secret for secret in secrets if secret.groups[-1].text >= first_new]
        redacted = [self._hide(text, index, secrets) for index, text in enumerate(texts, first_new)]
        return redacted, [self._withdrawal(secret, first_new) for secret in secrets[:MAX_WITHDRAWALS]]

    def _left_off(self, texts: list[str], first_new: int) -> tuple[int, int] | None:
        """The place of the latest replacement, if its number was unfinished and is recent."""
        for index in range(len(texts) - 1, max(first_new - MAX_TURNS_BETWEEN - 2, -1), -1):
            if found := list(self._replaced.finditer(texts[index])):
                return (index, found[-1].start(1)) if found[-1][1] else None
        return None

    def _hide(self, text: str, index: int, secrets: list[Secret]) -> str:
        here = [(each, secret) for secret in secrets for each in secret.groups if each.text == index]
        if not here:
            return text
        spans = sorted((each.group.start, each.group.end) for each, _ in here)
        # So that the two parts of a joined turn get one replacement.
        spans = sorted([*spans, *(found.span() for found in self._replaced.finditer(text) if found[1])])
        rest = text[spans[-1][1] :]
        goes_on = self.replacement and any(secret.is_unfinished for _, secret in here)
        return (
            replace_spans(text[: spans[-1][1]], spans, self.replacement) + (TO_BE_CONTINUED if goes_on else "") + rest
        )

    def _withdrawal(self, secret: Secret, first_new: int) -> Withdraw:
        digits = "".join(each.digits for each in secret.groups)[:MAX_DIGITS]
        return Withdraw(digits, self.replacement, max(first_new - secret.groups[0].text, 0))


def redact_card_numbers(replacement: str | None = None, **options: Any) -> PreProcessor:
    """Replace payment card numbers before the model sees them."""
    execute = NumberRedactor(Cards(may_go_on=True), replacement, "card_number", "cardRedacted")
    return PreProcessor(**with_defaults(options, "redact-card-numbers", "Hides card numbers", 10), execute=execute)


def redact_ssn(replacement: str | None = None, **options: Any) -> PreProcessor:
    """Replace US Social Security numbers before the model sees them."""
    execute = NumberRedactor(SocialSecurityNumbers(), replacement, "social_security_number", "ssnRedacted")
    return PreProcessor(**with_defaults(options, "redact-ssn", "Hides Social Security numbers", 11), execute=execute)


def redact_reply(
    secrets: Iterable[str] = (), *, patterns: Iterable[str] = (), replacement: str | None = None, **options: Any
) -> PostProcessor:
    """Take card numbers, the secrets and matches of the regular expressions out of the reply."""
    import regex  # for its partial matches. Slow to import, and only this needs it

    # A secret is still a secret with spaces, punctuation or Markdown between its characters.
    letters = [re.findall(r"[^\W_]", secret) for secret in sorted(as_list("secrets", secrets), key=len, reverse=True)]
    sources = [*("(?i)" + r"[\W_]{0,8}".join(each) for each in letters if each), *as_list("patterns", patterns)]
    finders = list(map(re.compile, sources))
    starts = [regex.compile(_never_complete(each), each.flags & SHARED_FLAGS) for each in finders]

    def may_go_on(start: regex.Pattern[str], response: str) -> bool:
        """Whether a match has begun that more text could complete or lengthen."""
        return (match := start.search(response, partial=True)) is not None and match.start() < len(response)

    def execute(user: User, message: object, response: str, channel: str) -> Rewrite:
        wait, instead = may_end_inside_card(response), own_or_built_in(replacement, "redacted")
        cards = find_secrets(Cards(may_go_on=False), [response], Input())
        spans = sorted((each.group.start, each.group.end) for card in cards for each in card.groups)
        response = replace_spans(response, spans, instead)
        for finder, start in zip(finders, starts, strict=True):
            wait = wait or may_go_on(start, response)
            response = finder.sub(lambda _: instead, response)
        return Rewrite(response or " ", wait)  # an empty reply would mean "no change"

    looks_around = any(re.search(r"\(\?(?:<?[=!])", each.pattern) for each in finders)  # which a cut would hide from it
    options = {"look_ahead": None if looks_around else 0} | options
    return PostProcessor(**with_defaults(options, "redact-reply", "Hides secrets", 1000), execute=execute)


def _never_complete(pattern: re.Pattern[str]) -> str:
    """So that a partial search finds only a match that runs into the end of the text."""
    end_of_comment = "\n" if pattern.flags & re.VERBOSE else ""
    return f"(?:{pattern.pattern}{end_of_comment})(?!)"
