"""Money, measures and plain numbers."""

import re

from ..wording import Wording, any_of
from .context import counted_noun, is_counting, kind_of, text_after, word_before
from .figures import DOT, END, FIGURES, START, Number, counting, parse, say
from .finished import MASKED, finished

_WORD_END = r"(?![\w'’&])"
_STREET = re.compile(r"\.? (?:[A-Z]|[0-9]+[a-z]{2} )")  # as in "12 W Main"


def join_thousands(text: str, wording: Wording) -> str:
    """Those that spaces set apart, as in 25 000, which could also be a phone number's groups."""

    def join(found: re.Match[str]) -> str:
        kind, is_priced = (
            kind_of(found, wording),
            re.search("[$€£] ?$", text[max(found.start() - 2, 0) : found.start()]),
        )
        has_more = re.match("[.,][0-9]", text_after(found))
        is_amount = (kind == "amount" or is_priced or has_more) and wording.language != "en"
        is_round = kind != "code" and found[0].endswith(" 000")
        return found[0].replace(" ", "") if is_amount or is_round else found[0]

    return re.sub(rf"{START}(?<![0-9)] )(?<!\+)[1-9][0-9]{{0,2}}(?: [0-9]{{3}}){{1,4}}(?![ -]?[0-9])", join, text)


def read_money(text: str, wording: Wording) -> str:
    currency = any_of(wording.currencies)
    names = {form.lower(): name for key, name in wording.scales.items() for form in (key, *name.split("|"))}
    spaced = any_of([each for each in names if len(each) > 1])
    scale = rf"(?P<scale>(?i:{any_of(names)}| {spaced}| M(?= ?[€$]))(?![^\W\d])(?:(?<=Mio|Mrd)\.)?)?"

    def read(found: re.Match[str]) -> str:
        sign, figures = found["sign"], found["figures"]
        if wording.comma_may_group and "$" in sign and re.fullmatch("[1-9][0-9]{0,2},[0-9]{3}", figures):
            figures = figures.replace(",", "")
        if not (number := parse(figures, wording, True)):
            return found[0]
        forms = wording.currencies[found.groupdict().get("code") or sign].split("|")
        is_adjective = word_before(found) in ("a", "an") and re.match("[ -][a-z]", text_after(found))
        unit = forms[0] if is_adjective and wording.language == "en" else "|".join(forms[:2])
        if found["scale"]:
            amount = counting(number, names[found["scale"].strip(" .").lower()], wording)
            return finished(_of(re.sub("^ein (?=Mill)", "eine ", amount), unit.rpartition("|")[2], wording))
        return finished(_amount(number, unit, "|".join(forms[2:]), wording))

    repeated = any_of(
        name.split("|")[index].rpartition(" ")[2]
        for name in wording.currencies.values()
        for index in (0, 1)
        if "|" in name
    )
    text = re.sub(
        rf"(?<![^\W\d])(?<![0-9] )(?<![0-9])(?P<sign>{currency}) ?(?P<figures>{FIGURES}){scale}"
        rf"(?: (?P<code>(?=[A-Z]{{3}}\b){currency})\b| {repeated}\b)?",
        read,
        text,
    )
    text = re.sub(rf"{START}(?P<figures>{FIGURES}){scale}(?:,-)? ?(?P<sign>{currency})(?!\w| ?[0-9])", read, text)
    text = re.sub(rf"(?<![^\W\d])(?P<sign>{currency}) ?(?P<figures>{FIGURES}){scale}", read, text)
    return re.sub(rf"{START}({FIGURES})k\b", rf"\1 {wording.scales['k']}", text)


def _amount(number: Number, unit: str, hundredth: str, wording: Wording) -> str:
    whole, fraction = Number(number.whole), number.fraction
    if len(fraction) > 2 or (fraction.strip("0") and not hundredth):
        return counting(number, unit, wording)
    small = Number(str(int(fraction.ljust(2, "0"))))
    parts = [counting(whole, unit, wording)] if int(whole.whole) or not int(small.whole) else []
    if parts and whole.whole.endswith("000000"):
        parts = [_of(say(whole, wording), unit.rpartition("|")[2], wording)]
    parts += [counting(small, hundredth, wording)] if int(small.whole) else []
    return f" {wording.words.get('with_cents', wording.words['and'])} ".join(parts)


def _of(amount: str, unit: str, wording: Wording) -> str:
    """As in "dos millones de euros"."""
    of = "" if amount.endswith(wording.scales["k"]) else wording.words.get("of", "")
    return f"{amount} d'{unit}" if of and wording.language == "fr" and unit[0] in "aeiou" else f"{amount} {of} {unit}"


def read_measures(text: str, wording: Wording) -> str:
    units, words = wording.units, wording.words

    def read(found: re.Match[str]) -> str:
        figures, gap, unit = found.groups()
        is_letter = len(unit) == 1 and unit.isalpha()
        is_other = is_letter and (
            (unit == "s" and not gap)  # the 1990s
            or (unit == "m" and not gap and wording.language == "en")  # or million, or minutes
            or (unit.isupper() and (kind_of(found, wording) == "code" or _STREET.match(text_after(found))))
        )
        if is_other or not (number := parse(figures, wording, True)):
            return found[0]
        name = units[unit].partition("|")[0] if gap == "-" else units[unit]
        return finished(counting(number, name, wording)) + " " * text_after(found)[:1].isdigit()

    def per(found: re.Match[str]) -> str:
        return f" {words['per']} {units.get(found[1] or '', found[1] or '').partition('|')[0]}"

    if wording.language == "en":
        text = re.sub(r"(?<![\w'])([0-9])['’\u2032] ?([0-9]{1,2})(?:[\"”\u2033]|'')", r"\1 foot \2", text)
        text = re.sub(r"(?<=[0-9]\.[0-9]) ?(?=[CF]\b)", "°", text)
        text = re.sub(rf"(?<=[0-9]) x (?=[{MASKED}])", " \u00d7 ", text)
        text = re.sub(rf"{START}({FIGURES}) ?in(?:\.(?= [a-z])|(?<=[0-9]in)\b)", r"\1 inches", text)
    text = re.sub(
        rf"{START}({FIGURES}(?: ?{any_of(units)})?) ?x ?(?=[0-9]{{1,4}}(?![0-9A-Z]))", rf"\1 {words['by']} ", text
    )
    text = re.sub(rf"{START}({FIGURES})x\b", f"\\1 {wording.symbols[chr(0xD7)]}", text)
    text = re.sub(r"(?<=[0-9]) ?[°º] ?(?=[CF]\b)", "°", text)
    text = re.sub(
        rf"{START}({FIGURES})([ -]?)({any_of(units)})(?:{_WORD_END}|(?<=[0-9]h)(?=[0-9]))(?:\.(?= [a-z0-9]))?",
        read,
        text,
    )
    text = re.sub(
        rf"(?<=[0-9{MASKED}]) ?/ ?(?:({any_of(units)}){_WORD_END}{DOT}|(?=[^\W\d]{{2}}|[{MASKED}]))", per, text
    )
    counted = any_of(wording.counted | wording.feminine)
    return re.sub(rf"(?<=[^\W\d]{{2}})/(?={counted}\b)", f" {words['per']} ", text)


def read_numbers(text: str, wording: Wording) -> str:
    """Those that are left."""

    def read(found: re.Match[str]) -> str:
        if not (number := parse(found[0], wording, is_counting(found, wording))):
            return found[0].replace(",", ", ")
        is_year = len(found[0]) == 4 and found[0].isdecimal() and not is_counting(found, wording)
        if wording.language == "en" and is_year:
            return found[0]
        return say(number, wording, counted_noun(found, wording))

    return re.sub(rf"{START}{FIGURES}(?!\w){END}", read, text)
