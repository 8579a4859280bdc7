"""A dash between numbers, or before one."""

import re

from ..wording import Wording, any_of
from .context import text_after, word_before
from .figures import DASH, FIGURES, START, parse
from .finished import MASKED


def read_ranges(text: str, wording: Wording) -> str:
    words, currency = wording.words, any_of(wording.currencies)

    def read(found: re.Match[str]) -> str:
        sign, low, unit, dash, high_sign, high = (each or "" for each in found.groups())
        lead, before = f"{sign}{low}{unit}", word_before(found)
        if dash[0] == " " and dash[-1] != " ":  # the sign of the second number
            return found[0]
        if dash[0] == " " and re.match(rf"{re.escape(high_sign + high)} ?=", text_after(found)):
            return f"{lead} {words['minus']} "
        ends = [parse(each, wording, True) for each in (low, high)]
        values = [float(f"{each.whole}.{each.fraction}0") if each else 0 for each in ends]
        is_hours = max(values) <= 12 and not (sign or unit)
        is_alike = bool(sign) == bool(high_sign) and before not in wording.items
        if dash[0] == " " and not (is_alike and (values[0] < values[1] or is_hours)):
            return f"{lead}, "
        joint = words["and" if before == words["between"] else "to"]
        if sign and not high_sign:  # the sign goes for both
            return f"{lead if not low.isdecimal() else low + unit} {joint} {sign}"
        return f"{lead} {joint} "

    unit = rf"(?: ?(?:{any_of(wording.units)}|{currency})|[kKM])"
    pattern = rf"(?:(?<!\w)({currency}) ?|{START})({FIGURES})({unit})?( ?{DASH} ?)(?=({currency})? ?({FIGURES}))"
    text = re.sub(pattern, read, text)
    return re.sub(rf"(?<=[{MASKED}]) ? ?–(?= ?[{MASKED}])|(?<=[{MASKED}])  ?- (?=[{MASKED}])", f" {words['to']} ", text)


def read_minus_signs(text: str, wording: Wording) -> str:
    currency, minus = any_of(wording.currencies), wording.words["minus"]
    text = re.sub(rf"(?<![\w.{MASKED}])\.(?=[0-9])", f"0{wording.decimal_mark}", text)
    text = re.sub(rf"(?<!\w)({currency}) ?[-–](?=[0-9])", rf"{minus} \1", text)
    text = re.sub(rf"(:|\b{any_of(wording.links)}) - (?=(?:{currency} ?)[0-9])", r"\1 -", text)
    return re.sub(rf"(?<![\w%){MASKED}-])[-–](?=(?:{currency} ?)?[0-9])", f" {minus} ", text)
