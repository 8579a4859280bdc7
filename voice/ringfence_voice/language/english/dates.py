"""Dates, spoken or written. Every way to cut one into fields is tried, so that an ambiguous date is known as such."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations
from typing import NamedTuple

from text_to_num import alpha2digit

from ringfence.api.normal_form import NormalForm

from .number_words import HOMOPHONES, MONTH_NAMES, NUMBER_WORDS, ORDINALS

MONTH_NUMBERS = {form: number for number, name in enumerate(MONTH_NAMES, 1) for form in (name, name[:3])} | {"sept": 9}
SOUND_ALIKES = HOMOPHONES | {"forth": "fourth"}
LINKS = frozenset("and comma dash er in of slash the uh um year".split())
YEARS = range(1850, 2200)
MAX_YEARS_AHEAD = 10  # a two-digit year beyond this is in the last century
MAX_WORDS = 14
_WORD = re.compile(r"[\w':]+")
_ASKS_FOR_BIRTH = re.compile(r"\b(birth|born\b|d\.?o\.?b\b|nacim|naissance|gebur|gebor|nascim)", re.IGNORECASE)
_FIGURES = re.compile(r"[0-9]+(st|nd|rd|th)?")


class _Parse(NamedTuple):
    date: date
    order: str  # such as "mdy"
    fields: tuple[str, ...]  # as they are to be written


def read_date(text: str, day_first: bool | None, question: str = "") -> NormalForm | None:
    runs = list(_runs(text))
    dates = [(run, parses) for run in runs if (parses := _parses([word[0].lower() for word in run]))]
    if len(dates) != 1:
        is_begun = bool(runs) and LINKS.issuperset(_WORD.findall(text[runs[-1][-1].end() :].lower()))
        return NormalForm(text) if is_begun else None
    ((run, parses),) = dates
    if len({each.fields for each in parses}) > 1:
        return NormalForm(text, None, "may go on")
    if day_first is not None:
        parses = [each for each in parses if each.order == ("dmy" if day_first else "mdy")] or parses
    fields, order = parses[0].fields, parses[0].order
    start, end = run[0].start(), run[-1].end()
    if len(run) == 1 or not all(_FIGURES.fullmatch(word[0]) or word[0].lower() in MONTH_NUMBERS for word in run):
        in_full = [MONTH_NAMES[MONTH_NUMBERS[each] - 1] if each in MONTH_NUMBERS else each for each in fields]
        text = text[:start] + ("/" if all(map(str.isdigit, fields)) else " ").join(in_full) + text[end:]
    elif re.fullmatch(r"[\d ,]+", text[start:end]):  # or they would be taken for one number
        text = text[:start] + "/".join(fields) + text[end:]
    day, year = parses[0].date, fields[order.index("y")]
    if len(year) == 2 and day > date.today() and _ASKS_FOR_BIRTH.search(question):
        day = day.replace(year=day.year - 100)
    value = day.isoformat() if len({each.date for each in parses}) == 1 else None
    return NormalForm(text, value, "may go on" if len(year) == 2 or year.endswith("0") else "complete")


def join_date(first: str, second: str) -> str:
    """A caller may rest within the year: "nineteen sixty … five"."""
    if re.search(r"[2-9]0$", first) and re.fullmatch("[1-9]", second):
        return first[:-1] + second
    return f"{first} {second}"


def is_date_word(word: str) -> bool:
    return word in MONTH_NUMBERS or word in NUMBER_WORDS or word in ORDINALS or bool(_FIGURES.fullmatch(word))


def _runs(text: str) -> Iterator[list[re.Match[str]]]:
    """Unbroken stretches of a date's words, less the links between them."""
    run: list[re.Match[str]] = []
    for word in (*_WORD.finditer(text), None):
        said = word[0].lower() if word else ""
        if word and (is_date_word(said) or (said in SOUND_ALIKES and (run or said == "oh"))):
            run.append(word)
        elif said not in LINKS:
            while word and run and run[-1][0].lower() in SOUND_ALIKES:  # "june first for dinner"
                run.pop()
            if run:
                yield run
            run = []


def _parses(words: list[str]) -> list[_Parse]:
    if words[0] == "oh" and words[1:2] and words[1] in MONTH_NUMBERS:
        words = words[1:]
    words = [SOUND_ALIKES.get(word, word) for word in words]
    if len(words) == 1 and re.fullmatch(r"[0-9]{6}|[0-9]{8}", keys := words[0]):
        cuts = [[[keys[:at]], [keys[at : at + 2]], [keys[at + 2 :]]] for at in (2, 4)]
    else:
        places = combinations(range(1, len(words)), 2) if len(words) <= MAX_WORDS else ()
        cuts = [[words[:first], words[first:second], words[second:]] for first, second in places]
    parses = [parse for cut in cuts for parse in _orders(tuple(map(_field, cut)))]
    if words[0] in MONTH_NUMBERS and words[1:2] in (["nineteen"], ["twenty"]) and _year(_field(words[1:])):
        return []  # "june nineteen ninety" may have no day
    return [each for each in parses if len(each.fields[each.order.index("y")]) == 4] or parses


def _field(words: Sequence[str]) -> str:
    figures = str(alpha2digit(" ".join(words), "en", 0))
    return figures if ORDINALS.intersection(words) else figures.replace(" ", "")


def _orders(fields: tuple[str, ...]) -> Iterator[_Parse]:
    for order in ("mdy", "dmy", "ymd"):
        month, day, year = (fields[order.index(part)] for part in "mdy")
        if (days := re.fullmatch(r"([0-9]{1,2})(st|nd|rd|th)?", day)) and (order != "ymd" or len(year) == 4):
            number = int(month) if re.fullmatch("[0-9]{1,2}", month) else MONTH_NUMBERS.get(month, 0)
            try:
                yield _Parse(date(_year(year), number, int(days[1])), order, fields)
            except ValueError:
                continue


def _year(field: str) -> int:
    """0 if it is none."""
    if re.fullmatch("[0-9]{2}", field):
        latest = date.today().year + MAX_YEARS_AHEAD
        return latest - (latest - int(field)) % 100
    return int(field) if re.fullmatch("[0-9]{4}", field) and int(field) in YEARS else 0
