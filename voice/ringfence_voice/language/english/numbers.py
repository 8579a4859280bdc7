"""Inverse text normalization: spoken numbers as figures, with no digit added and no two numbers merged.

homophones    "for one to double five"  ->  "four one two five five"
years         "june twelve nineteen ninety"  ->  "june 12 1990"
arithmetic    "sixty eight forty one"  ->  "68 41", by text2num
digit groups  "4 1 2 68 41"  ->  "4126841"
"""

import re
from collections.abc import Iterable

from text_to_num import alpha2digit

from ..other_numbers import other_with_figures
from .digit_groups import join_digit_groups
from .homophones import resolve_homophones
from .number_words import BIRTH, CURRENCIES, DIGITS, HOMOPHONES, LABELS, MONTHS, NUMBER_WORDS, REPEATS, TEENS, TENS

OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
SMALLEST_LONE_FIGURE = 3  # a lone "one" or "two" stays a word: "which one", "pay for two"
PHONE_NUMBER_LENGTHS = (7, 10)


def _any_of(words: Iterable[str]) -> str:
    return rf"(?:{'|'.join(sorted(words))})\b"


_DIGIT, _NONZERO, _NUMBER = _any_of(DIGITS), _any_of(DIGITS[1:]), _any_of(NUMBER_WORDS)
_DIGIT_LIKE = _any_of({*NUMBER_WORDS, *HOMOPHONES, *REPEATS})
_BELOW_100 = rf"(?:{_any_of(TENS)}(?: {_NONZERO})?|{_any_of(TEENS)}|(?:zero )?{_NONZERO})"
_DAY = rf"(?:(?:twenty |thirty )?(?:first|second|third|\w+th)|{_BELOW_100})"
RUN = re.compile(rf"(?i)(?<![\w']){_DIGIT_LIKE}(?:,? {_DIGIT_LIKE})*(?!')")
YEAR_IN_DATE = re.compile(
    rf"(?i)\b(?:{_any_of(MONTHS)}(?: the)?(?: {_DAY})?(?: of)?|{_any_of(BIRTH)}(?: is| in| on)?(?: {_DAY}){{0,2}}),? "
    rf"(?P<year>(?:nineteen|twenty) (?!{_NONZERO}){_BELOW_100}|two thousand(?:(?: and)? {_BELOW_100})?)"
    rf"(?P<rest>(?: {_NUMBER})*)"
)
# "Eight hundred five five five" is 800 555, not 805 55.
ROUND_GROUP = re.compile(rf"(?i)\b(hundred|thousand)(?= {_DIGIT} {_DIGIT} {_NUMBER})")


def with_figures(text: str, language: str, expecting_digits: bool = False) -> str:
    if language == "en":
        text = _english(text, expecting_digits)
    elif language in OTHER_LANGUAGES:
        text = other_with_figures(text, language, expecting_digits)
    return join_digit_groups(text, expecting_digits)


def _english(text: str, expecting_digits: bool) -> str:
    # Recognizers that punctuate put hyphens and full stops between spoken digits.
    text = re.sub(rf"(?i)\b({_NUMBER}|oh)-(?={_NUMBER}|oh\b)", r"\1 ", " ".join(text.split()))
    text = re.sub(rf"(?i)\b({_DIGIT})\.(?= {_DIGIT},? {_DIGIT}| {_DIGIT}(?:\.|$))", r"\1,", text)
    text = re.sub(r"(?i)\ba (?=(hundred|thousand|million)\b)", "one ", text)
    text = RUN.sub(lambda run: _as_number_words(run, expecting_digits), text)
    text = YEAR_IN_DATE.sub(_with_year_in_figures, text)
    return str(alpha2digit(ROUND_GROUP.sub(r"\1,", text), "en", SMALLEST_LONE_FIGURE))


def _as_number_words(run: re.Match[str], expecting_digits: bool) -> str:
    before = "".join(run.string[: run.start()].lower().split()[-1:]).strip(".,?!")
    after = "".join(re.findall(r"^ ([\w']+)", run.string[run.end() :].lower()))
    written = run[0].split()
    words = [word.lower().rstrip(",") for word in written]
    is_whole_text = not before and not run.string[run.end() :].strip(".,?!")
    if len(words) == 1 and words[0] in DIGITS and (is_whole_text or before in LABELS or after in CURRENCIES):
        return str(DIGITS.index(words[0]))
    meanings = resolve_homophones(words, before, after, expecting_digits)
    text = " ".join(
        spelling if word == meaning else spelling.lower().replace(word, meaning)
        for spelling, word, meaning in zip(written, words, meanings, strict=True)
    )
    return re.sub(
        rf"(?i)({_any_of(REPEATS)}) ({_DIGIT})", lambda said: " ".join([said[2]] * REPEATS[said[1].lower()]), text
    )


def _with_year_in_figures(date: re.Match[str]) -> str:
    year, rest = date["year"], date["rest"]
    # In "nineteen ninety four one two…", the "four" may open a phone number. Its length tells.
    shorter, _, last = year.rpartition(" ")
    if last in DIGITS and len(_figures(last + rest)) in PHONE_NUMBER_LENGTHS and len(_figures(shorter)) == 4:
        year, rest = shorter, f" {last}{rest}"
    lead = alpha2digit(date.string[date.start() : date.start("year")], "en", 0)
    return f"{lead}{_figures(year)}{rest}"


def _figures(words: str) -> str:
    return re.sub(r"\D", "", alpha2digit(words, "en", 0))
