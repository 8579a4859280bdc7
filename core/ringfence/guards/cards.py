"""What makes digits a payment card's number, or enough of one to hide."""

import re

from ..common.digits import digit_groups
from .secret_numbers import CLOSE_WORDS, MAX_WORDS_BETWEEN, Candidate, SecretKind

MOST_SHOWN = 10  # so that a phone number, which looks like the start of a card, is never held back
_ISSUERS = {r"3[47]": (15,), r"3[0689]": (14, 16), r"4": (13, 16, 19), r"2[2-7]|35|5[0-8]|6|8[12]": (16, 18, 19)}
_PHONE_LAYOUTS = ((10,), (3, 3, 4), (3, 7), (11,), (1, 3, 3, 4), (5, 6))


class Cards(SecretKind):
    max_digits = 19
    names = re.compile(
        r"\b(?:card|visa|mastercard|amex|american express|d[eé]bito?|cr[eé]dito?|tarjeta|carte|cart[aã]o)\b|karte",
        re.IGNORECASE,
    )

    def __init__(self, may_go_on: bool) -> None:
        """A caller may give the rest later. A reply is whole."""
        self.min_digits = MOST_SHOWN + 1 if may_go_on else 13

    def is_certain(self, candidate: Candidate) -> bool:
        digits, first = candidate.digits, candidate.groups[0]
        if len(candidate.groups) == 1:
            # It may have been run together with its expiry date.
            ends = [part for size in (15, 16) for part in (digits[:size], digits[-size:])] if len(digits) > 16 else []
            return (13 <= len(digits) <= 19 and passes_luhn(digits)) or any(map(passes_luhn, ends))
        # One in ten other numbers passes the check, so the words around them count too.
        if any(each.is_labelled and each.run != first.run for each in candidate.groups):
            return False
        if (first.is_labelled or candidate.is_asked_for) and _holds_phone_number(candidate):
            return False
        if candidate.is_scattered and (candidate.is_labelled or not _is_card_layout(candidate)):
            return False
        if _is_card_layout(candidate) and candidate.is_one_run and candidate.is_whole_runs:
            return len(digits) >= 13 and passes_luhn(digits)
        is_usual = len(digits) in (15, 16) or candidate.is_one_run or _is_card_layout(candidate)
        return is_usual and len(digits) in _lengths_of(digits) and passes_luhn(digits)

    def is_likely(self, candidate: Candidate) -> bool:
        """The start of a card, or one with a wrong digit, which fails the Luhn check and leaves the rest intact."""
        size, sizes = len(candidate.digits), [len(each.digits) for each in candidate.groups]
        if sizes[0] >= 13 and candidate.is_spoken:
            return True
        if candidate.is_labelled or size > self.max_digits or (candidate.is_asked_for and 4 < sizes[-1] < 13):
            return False
        if sizes[0] > 4 and len(sizes) == 2 and _is_retry(*(each.digits for each in candidate.groups)):
            return False
        if candidate.groups[0].run_sizes == (4, 4, 4, 4) and size == 16:
            return True
        has_issuer, is_even = bool(_lengths_of(candidate.digits)), len(set(sizes)) == 1
        if has_issuer and candidate.starts_run and _is_card_layout(candidate):
            return True
        if not (candidate.is_whole_runs and (has_issuer or (candidate.is_spoken and size >= 14))):
            return False
        if _holds_phone_number(candidate):
            is_one_short = size == (14 if _lengths_of(candidate.digits) == (15,) else 15)
            return is_one_short and candidate.is_close and candidate.odd_gaps == 1  # a word in one digit's place
        if is_even and 1 < sizes[0] <= 6 and all(each.is_whole_text for each in candidate.groups):  # a few to a turn
            return not candidate.is_asked_for
        is_list = is_even and sizes[0] > 4 and not candidate.odd_gaps
        is_near = candidate.is_close and 15 - candidate.is_spoken <= size <= 17 - candidate.is_one_run
        return (is_near and not is_list) or (has_issuer and candidate.is_named())

    def is_unfinished(self, candidate: Candidate) -> bool:
        return len(candidate.digits) < 13


def may_end_inside_card(text: str) -> bool:
    """Whether more text could make its last digits part of one."""
    if not (groups := digit_groups(text)):
        return False
    words_since = len(re.findall(r"[^\W\d_]+", text[groups[-1].end :]))
    could_start = any(_lengths_of(each.digits) or len(each.digits) == 1 for each in groups)
    return words_since <= (
        MAX_WORDS_BETWEEN if could_start and sum(len(each.digits) for each in groups) > 2 else CLOSE_WORDS
    )


def _lengths_of(digits: str) -> tuple[int, ...]:
    """Those that its issuer uses."""
    return next((lengths for prefix, lengths in _ISSUERS.items() if re.match(prefix, digits)), ())


def _is_retry(first: str, second: str) -> bool:
    """The same number said again, perhaps corrected."""
    return len(first) == len(second) and sum(map(str.__ne__, first, second)) <= 2


def _holds_phone_number(candidate: Candidate) -> bool:
    return any(each.run_sizes in _PHONE_LAYOUTS for each in candidate.groups)


def _is_card_layout(candidate: Candidate) -> bool:
    """Broken only where a card is: in fours, or as 4-6-5."""
    is_amex = candidate.digits[0] == "3" and 4 in candidate.edges and candidate.edges <= {4, 10}
    return is_amex or all(edge % 4 == 0 for edge in candidate.edges)


def passes_luhn(digits: str) -> bool:
    doubled = (int(digit) << index % 2 for index, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(value, 10)) for value in doubled) % 10 == 0
