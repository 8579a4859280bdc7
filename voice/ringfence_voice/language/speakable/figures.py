"""A written number's value, and how it is said. English voices read figures well, so those get figures."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ..wording import Wording

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

START, END = r"(?<![\w])(?<![0-9][.,])", r"(?![.,]?[0-9])"
FIGURES = rf"[0-9]{{1,15}}(?:[.,][0-9]{{1,12}}){{0,6}}{END}"
DASH = r"[-–—]"
DOT = r"(?:\.(?!\s*$))?"  # of an abbreviation, unless it also ends the sentence
MAX_DIGITS = 15
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[.,][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # or as in India


class Number(NamedTuple):
    whole: str
    fraction: str = ""


def parse(figures: str, wording: Wording, has_unit: bool = False) -> Number | None:
    """None for what is not one number, such as 1,2,3 or 2.10.3."""
    marks = re.findall("[.,]", figures)
    if not marks:
        return Number(figures)
    whole, mark, fraction = figures.rpartition(marks[-1])
    if len(set(marks)) == 1 and _GROUPED.fullmatch(figures):
        is_round = wording.comma_may_group and mark == "," and fraction == "000"
        if len(marks) > 1 or mark != wording.decimal_mark or is_round:
            whole, fraction = figures, ""
    elif len(marks) > 1:
        if mark in whole or not _GROUPED.fullmatch(whole):
            return None
    elif mark == "," and wording.decimal_mark == "." and not has_unit:
        return None
    whole = re.sub("[.,]", "", whole)
    return Number(whole, fraction) if len(whole) <= MAX_DIGITS else None


def say(number: Number, wording: Wording, noun: str = "") -> str:
    """In agreement with the noun that it counts."""
    whole, fraction = number
    if len(whole) > 1 and whole[0] == "0":
        said = " ".join(whole)
    elif wording.language == "en":
        said = f"{int(whole):,}"
    else:
        gender = "feminine" if _is_feminine(noun, wording) else "masculine"
        said = in_words(int(whole), wording, f"cardinal-{gender}" if noun and not fraction else "numbering")
    if not fraction or wording.language == "en":
        return f"{said}.{fraction}" if fraction else said
    is_pair = len(fraction) == 2 and fraction[0] != "0" and wording.language != "de"
    parts = [fraction] if is_pair else list(fraction)
    return " ".join([said, wording.words["point"], *(in_words(int(each), wording) for each in parts)])


def counting(number: Number, names: str, wording: Wording) -> str:
    """`names` is "singular|plural"."""
    forms = names.split("|")
    noun = forms[0] if number == Number("1") or int(number.whole) < wording.singular_below else forms[-1]
    return f"{say(number, wording, forms[0])} {noun}"


def _is_feminine(noun: str, wording: Wording) -> bool:
    noun = noun.lower().partition(" ")[0]
    return noun in wording.feminine or noun.removesuffix("s") in wording.feminine


def in_words(value: int, wording: Wording, form: str = "numbering") -> str:
    """`form` names one of CLDR's spellout rule sets."""
    return _speller(wording.language).format_number(value, ruleset_names=[f"spellout-{form}"]).text


@cache
def _speller(language: str) -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


def by_digit(text: str) -> str:
    """In groups of three, with a last group of four rather than a lone digit."""
    groups = [part for group in re.findall("[0-9]+", text) for part in re.findall("[0-9]{4}$|[0-9]{1,3}", group)]
    return ", ".join(" ".join(group) for group in groups)
