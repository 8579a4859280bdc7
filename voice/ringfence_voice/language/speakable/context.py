"""What the words around a number say about its kind."""

import re
from itertools import dropwhile
from typing import Literal

from ..wording import Wording, any_of
from .finished import MASKED

CONTEXT_CHARS = 60
_STOP = r"[.?!;] |\bnumber of\b"
_NUMBER_OR_STOP = rf"{_STOP}|[0-9{MASKED}]"
Kind = Literal["code", "amount"]


def words_before(found: re.Match[str], since: str = _STOP) -> list[str]:
    """In its own sentence, in lower case, the nearest first."""
    text = re.split(since, found.string[max(found.start() - CONTEXT_CHARS, 0) : found.start()])[-1]
    return re.findall(r"[^\W\d_]+", text.lower())[::-1]


def word_before(found: re.Match[str]) -> str:
    """With no number between."""
    last = re.search(r"([^\W\d_]+)\W{0,4}$", found.string[max(found.start() - 24, 0) : found.start()])
    return last[1].lower() if last else ""


def text_after(found: re.Match[str]) -> str:
    return found.string[found.end() : found.end() + CONTEXT_CHARS]


def counted_noun(found: re.Match[str], wording: Wording) -> str:
    """The noun that follows, if it is one that numbers count."""
    word = "".join(re.findall(r"^[ -]([^\W\d_]+)", text_after(found))).lower()
    return word if {word, word.removesuffix("s")} & (wording.counted | wording.feminine) else ""


def is_counting(found: re.Match[str], wording: Wording) -> bool:
    unit = rf" ?(?:{any_of(wording.units)}|{any_of(wording.currencies)})(?![\w'’])"
    return bool(counted_noun(found, wording) or re.match(unit, text_after(found)))


def kind_of(found: re.Match[str], wording: Wording) -> Kind | None:
    if is_counting(found, wording):
        return "amount"
    before = words_before(found)
    nearest = next(dropwhile(wording.links.__contains__, words_before(found, _NUMBER_OR_STOP)), "")
    if _is_year(found, before, wording):
        return None
    has_amount = not wording.amounts.isdisjoint(before)
    if _names_code(nearest, wording) or nearest in wording.key_verbs - {"then"}:
        return "code"
    if nearest in wording.labels and (word_before(found) == nearest or not has_amount):
        return "code"
    telling = next((word for word in before if word in wording.amounts or _names_code(word, wording)), None)
    if telling in wording.amounts:
        return "amount"
    if "number of" in found.string[max(found.start() - CONTEXT_CHARS, 0) : found.start()] and not telling:
        return "amount"
    return "code" if telling and len(found[0]) > 4 else None


def _is_year(found: re.Match[str], before: list[str], wording: Wording) -> bool:
    """As in "the offer ends in 2027", but not "the card ending in 2027"."""
    is_dated = word_before(found) in wording.before_dates and re.fullmatch("(?:19|20)[0-9]{2}", found[0])
    is_ending = not wording.codes.isdisjoint(before[1:2]) and not (wording.labels | {"number"}).isdisjoint(before)
    return bool(is_dated) and not is_ending


def _names_code(word: str, wording: Wording) -> bool:
    """German joins its nouns, as in "Bestellnummer"."""
    return word in wording.codes or (wording.language == "de" and word.endswith(("nummer", "code")))
