"""Dates, and what looks like them."""

import re
from functools import cache

from ..wording import Wording, any_of, full_names
from .context import is_counting, kind_of, text_after, word_before, words_before
from .figures import DASH, DOT, END, START, by_digit, in_words
from .finished import finished

_DAY, _YEAR = "(?:[12][0-9]|3[01]|0?[1-9])", "(?:1[89]|2[01])[0-9]{2}"
_ALONE, _NO_MORE = r"(?<![\w/.])(?<![0-9]-)", r"(?![\w/]|[.-][0-9])"
_FRACTION = "\x1f"  # marks the end of one, for the unit after it
_SUFFIX = r"(?:st|nd|rd|th|er|º|\.(?= ))"


@cache
def _names(entries: tuple[str, ...], is_english: bool) -> str:
    """In English only with a capital, since "may", "sat" and "sun" are words."""
    forms = [form for entry in entries for form in entry.split()]
    return any_of({*map(str.capitalize, forms), *map(str.upper, forms), *([] if is_english else forms)})


def _months(wording: Wording) -> str:
    return _names(tuple(wording.months), wording.language == "en")


def read_day_and_month_names(text: str, wording: Wording) -> str:
    """Short ones, where their neighbours show what they are: "Mon-Fri", "Sat. 9-5", "in Jan." """
    weekdays, names = _names(tuple(wording.weekdays), wording.language == "en"), full_names(wording.months)

    def span(found: re.Match[str]) -> str:
        joint = found["joint"].strip()
        joint = f" {wording.words['to']} " if re.fullmatch(DASH, joint) else ", " if joint in ",/" else f" {joint} "
        return f"{table[found['first'].lower()]}{joint}{table[found['last'].lower()]}"

    def weekday(found: re.Match[str]) -> str:
        is_dated = re.match(rf"[.,:]{{0,2}} (?:[0-9]|{_months(wording)}\b|closed|(?:at|from) [0-9])", text_after(found))
        is_led = word_before(found) in wording.before_dates - {"in", "of"} | {"every", "next"}
        is_marked = found[0][-1] == "." or text_after(found)[:1] in (",", ":")
        is_short = len(found[1]) > 1 and (is_marked or (wording.language == "en" and len(found[1]) > 2))
        is_plain = wording.language == "en" and found[1] not in ("Sat", "Sun", "Wed")
        is_month = found[1].lower() in names and not re.match(",", text_after(found))
        is_day = is_short and not is_month and (is_dated or is_plain or (is_led and wording.language == "en"))
        return table[found[1].lower()] if is_day else found[0]

    joints = rf" ?{DASH} ?|, |/| (?:&|{wording.words['to']}|{wording.words['and']}|{wording.words['or']}|through|thru) "
    for forms, table in ((_months(wording), names), (weekdays, full_names(wording.weekdays))):
        pair = rf"(?<![\w-])(?P<first>{forms})\.?(?P<joint>{joints})(?P<last>{forms})(?![\w'’-]){DOT}"
        text = re.sub(pair, lambda found: span(found) if len(found[0]) > 3 or found[0] == "M-F" else found[0], text)
        text = re.sub(
            rf"(?<![\w-])(?P<first>{any_of(table.values())})(?P<joint>{joints})(?P<last>{forms})\b{DOT}", span, text
        )
    text = re.sub(rf"\b({weekdays})(?![\w'’-]){DOT}", weekday, text)
    return re.sub(
        rf"\b({_months(wording)})\b\.",
        lambda found: (
            names[found[1].lower()] + "." * (found.end() == len(text))
            if word_before(found) in wording.before_dates and len(found[1]) < len(names[found[1].lower()])
            else found[0]
        ),
        text,
    )


def read_dates(text: str, wording: Wording) -> str:
    month_names, numbers = _months(wording), {entry.split()[0]: at for at, entry in enumerate(wording.months, 1)}
    names, to = full_names(wording.months), wording.words["to"]

    def in_figures(found: re.Match[str]) -> str:
        first, mark, second, last = found[1], found[2], found[3], found[4]
        if len(first) == 4:
            year, month, day = first, second, last
        elif re.fullmatch(_YEAR, last) or (
            len(last) == 2 and (mark == "/" or word_before(found) in wording.before_dates)
        ):
            year, (month, day) = last, _month_and_day(first, second, wording, mark)
        else:
            return found[0]
        is_date = 0 < int(month) <= 12 and re.fullmatch(_DAY, day) and re.fullmatch(f"{_YEAR}|..", year)
        is_code = mark != "/" and word_before(found) in wording.codes - {"ends", "ending"}
        return _date(found, wording, int(month), day, year) if is_date and not is_code else found[0]

    def named(found: re.Match[str]) -> str:
        month, day, until, year = numbers[names[found["month"].lower()]], found["day"], found["until"], found["year"]
        if found.lastgroup in ("day", "until") and is_counting(found, wording):
            return found[0]
        said = _date(found, wording, month, day, year, until)
        is_spoken_so = wording.language == "en" and found[0][0].isdigit()
        if is_spoken_so:
            days = f" {to} ".join(_day(each, found, wording) for each in (day, until) if each)
            article = "" if word_before(found) == "the" else "the "
            said = finished(f"{article}{days} of {wording.months[month - 1].split()[0]}{f', {year}' if year else ''}")
        return said

    text = re.sub(rf"(?<=[0-9]{{4}}){DASH}(?=[0-9]{{1,2}}/[0-9]{{1,2}}/)", f" {to} ", text)
    text = re.sub(r"(?<=-[0-9]{2})T([0-9]{2}:[0-9:]{2,5})(?:\.[0-9]{1,9})?(Z?)", _time_stamp, text)
    text = re.sub(
        rf"{_ALONE}([0-9]{{4}}|[0-9]{{1,2}})([/.-])([0-9]{{1,2}})\2([0-9]{{1,4}}){_NO_MORE}", in_figures, text
    )
    days = rf"(?P<day>{_DAY}){_SUFFIX}?(?:\.? ?{DASH} ?(?P<until>{_DAY}){_SUFFIX}?)?"
    year = rf"(?:(?:,| de)?[ -](?P<year>{_YEAR}){END})?"
    month = rf"(?P<month>{month_names})\b"
    if wording.language == "en":
        days_after = days.replace(_SUFFIX, "(?:st|nd|rd|th)")
        text = re.sub(rf"\b{month}\.? {days_after}(?![\w%:]|[.,][0-9]| ?[AaPp]\.?[Mm]\b){year}", named, text)
    text = re.sub(rf"{START}(?<!:){days}[ -](?:de |of )?{month}(?:\.(?= {_YEAR}| [a-z]))?{year}", named, text)
    return re.sub(rf"\b{month}\.?(?= {_YEAR}{END})", lambda found: names[found["month"].lower()], text)


def _time_stamp(found: re.Match[str]) -> str:
    return f", {found[1]}{' UTC' if found[2] else ''}"


def read_slashes(text: str, wording: Wording) -> str:
    """Two numbers with a slash: a date, a card's expiry, a fraction, a score or a ratio."""

    def read(found: re.Match[str]) -> str:
        whole, first, second = found.groups()
        lead, pair, before = f"{whole} " if whole else "", f"{first}/{second}", words_before(found)[:3]
        is_dated = not whole and word_before(found) in wording.before_dates | full_names(wording.weekdays).keys()
        if pair in wording.fractions and (is_counting(found, wording) or not is_dated or before[0] in ("in", "of")):
            said = wording.fractions[pair]
            if whole and wording.language == "en":
                said = said.replace("one ", "a ") if "eighth" not in said else said
            return finished(f"{lead}{wording.words['and']} {said}" if whole else said) + _FRACTION
        is_expiry = any(word.startswith(("exp", "valid", "venc", "caduc", "gültig")) for word in before)
        if 0 < int(first) <= 12 and (re.fullmatch(_YEAR, second) or (is_expiry and int(second) > 31)):
            month = wording.months[int(first) - 1].split()[0]
            return lead + wording.formats["month_and_year"].format(month=month, year=second)
        if is_expiry and len(second) == 2 and int(second) > 12:  # a day or a year, so the figures are safest
            return f"{lead}{first}, {second}"
        month, day = _month_and_day(first, second, wording, "/")
        is_valid = 0 < int(month) <= 12 and re.fullmatch(_DAY, day)
        is_score = int(first) <= int(second) and second in ("5", "10", "100")
        if is_valid and (is_dated or "0" in (first[0], second[0]) or (int(day) > 10 and int(day) not in (16, 20))):
            return lead + _date(found, wording, int(month), day, None)
        if re.fullmatch(_YEAR, first) or first == second or kind_of(found, wording) == "code":
            return f"{lead}{first}, {second}" if not is_score else f"{lead}{first} {wording.words['out_of']} {second}"
        return f"{lead}{first} {wording.words['out_of' if is_score else 'over']} {second}"

    text = re.sub(
        rf"(?<=/[0-9]){DASH}(?=[0-9]{{1,2}}/)|(?<=/[0-9]{{2}}){DASH}(?=[0-9]{{1,2}}/)", f" {wording.words['to']} ", text
    )
    text = re.sub(
        r"(?<![\w/.,$€£])(?:([0-9]{1,3})[ -](?=[1-7]/[2348]\b))?([0-9]{1,4})/([0-9]{1,4})(?![0-9/]|[.,][0-9])",
        read,
        text,
    )
    units = rf"{_FRACTION} ?({any_of(wording.units)})(?![\w'’])"
    text = re.sub(units, lambda found: " " + wording.units[found[1]].partition("|")[0], text)
    return text.replace(_FRACTION, "")


def read_ordinals(text: str, wording: Wording) -> str:
    """English voices read "21st" by themselves."""
    if wording.has_dotted_ordinals:
        dates = rf"{_ALONE}({_DAY})\.(1[0-2]|0?[1-9])\.(?![0-9])"
        text = re.sub(dates, lambda found: _date(found, wording, int(found[2]), found[1], None), text)
        return re.sub(
            rf"{START}([0-9]{{1,2}})\.(?= \w)",
            lambda found: _german_ordinal(int(found[1]), found, wording) if word_before(found) else found[0],
            text,
        )
    if wording.language == "en":
        return re.sub(rf"{START}[0-9]{{1,15}}(?:st|nd|rd|th)\b", lambda found: finished(found[0]), text)
    return re.sub(
        rf"{START}([1-9][0-9]{{0,2}})(?:\.?(º)(?![CF])|\.?(ª)|(er|e|ème)\b|(re|ère)\b)",
        lambda found: in_words(
            int(found[1]), wording, f"ordinal-{'feminine' if found[3] or found[5] else 'masculine'}"
        ),
        text,
    )


def _month_and_day(first: str, second: str, wording: Wording, mark: str) -> tuple[str, str]:
    """In the language's order, unless only the other makes a date."""
    is_month_first = int(first) <= 12 and (int(second) > 12 or (wording.is_month_first and mark != "."))
    return (first, second) if is_month_first else (second, first)


def _date(
    found: re.Match[str], wording: Wording, month: int, day: str, year: str | None, until: str | None = None
) -> str:
    days = f" {wording.words['to']} ".join(_day(each, found, wording) for each in (day, until) if each)
    if year and year[0] == "0":
        year = by_digit(year)
    elif year and wording.language != "en":
        year = in_words(int(year), wording, "numbering-year" if wording.has_dotted_ordinals else "numbering")
    name = wording.months[month - 1].split()[0]
    return finished(wording.formats["date" if year else "day_and_month"].format(day=days, month=name, year=year))


def _day(figures: str, found: re.Match[str], wording: Wording) -> str:
    day = int(figures)
    if wording.language == "en":
        return f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    if wording.has_dotted_ordinals:
        return _german_ordinal(day, found, wording)
    return wording.words["first_day"] if day == 1 else in_words(day, wording)


def _german_ordinal(value: int, found: re.Match[str], wording: Wording) -> str:
    before = word_before(found)
    ending = "-n" if before in wording.before_dates else "" if before in ("der", "die", "das") else "-r"
    return in_words(value, wording, f"ordinal{ending}")
