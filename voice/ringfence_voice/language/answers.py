"""Reading a turn as the kind of answer that was expected. Other speech is left as it is."""

import re
from collections.abc import Iterable
from functools import lru_cache, reduce

from ringfence.api.actions import Expect
from ringfence.api.call import MAX_CHOICES
from ringfence.api.normal_form import NormalForm
from ringfence.common.words import plain_words

from .english.dates import join_date, read_date
from .english.email_addresses import read_email_address
from .english.number_words import CONNECTIVES
from .english.numbers import with_figures
from .english.spelling import join_spelling, read_spelling
from .english.words import FILLERS, NEGATIONS, PLAIN_ANSWERS
from .phone_numbers import read_phone_number

MAX_ANSWER_CHARS = 1000
WITHIN_A_NUMBER = FILLERS | CONNECTIVES - {"but", "maybe", "or", "sorry"}


def written(words: str, language: str, expect: Expect) -> str:
    """A recognizer's words as the guards are given them."""
    if expect.kind in ("date", "email", "spelling"):
        answer = read_answer(expect, words if language == "en" else with_figures(words, language))
        if answer and answer.progress != "partial" and (answer.value or answer.text != words):
            return answer.text
    text = with_figures(words, language, expect.is_number)
    plain = PLAIN_ANSWERS.get(text.lower().strip(".,!")) if language == "en" else None
    return str(plain) if plain in expect.choices else text


def read_answer(expect: Expect, *parts: str, is_typed: bool = False) -> NormalForm | None:
    """`parts` are those of a turn that the caller continued."""
    text = " ".join(parts)
    if len(text) > MAX_ANSWER_CHARS:
        return None
    if expect.kind == "date":
        return read_date(reduce(join_date, parts), expect.day_first, expect.question)
    if expect.kind == "spelling":
        if is_typed and text.isalpha():
            return NormalForm(text, text.upper(), "complete")
        return read_spelling(reduce(join_spelling, parts))
    if expect.kind == "email":
        return read_email_address(text)
    if expect.is_number:
        return _read_number(reduce(_join_number, parts), expect)
    return _read_choice(text, expect) if expect.choices else None


def value_of(text: str, expect: Expect) -> str | None:
    answer = read_answer(expect, text)
    return answer.value if answer else None


def likeliest_first(readings: list[str], expect: Expect) -> list[str]:
    """If the best reading is only most of an answer, one that is all of it goes before it."""
    best = read_answer(expect, readings[0])
    whole = [each for each in readings[1:] if value_of(each, expect)] if best and not best.value else []
    return list(dict.fromkeys(whole[:1] + readings)) if best and best.progress != "may go on" else readings


def digits_in(text: str) -> str:
    return re.sub("[^0-9]", "", text)


def numbers_in(text: str) -> list[str]:
    """Groups of figures with only punctuation, "then" or the like between them are one number."""
    parts = re.split("([0-9]+)", text)
    numbers: list[str] = []
    for gap, figures in zip(parts[::2], parts[1::2], strict=False):
        goes_on = numbers and WITHIN_A_NUMBER.issuperset(plain_words(gap))
        numbers.append((numbers.pop() if goes_on else "") + figures)
    return numbers


def _join_number(first: str, second: str) -> str:
    return first + ("" if first[-1:].isdigit() and second[:1].isdigit() else " ") + second


def _read_number(text: str, expect: Expect) -> NormalForm | None:
    if not (numbers := numbers_in(with_figures(text, "en", True))):
        return None
    if expect.digits:
        values = {each for each in numbers if len(each) == expect.digits}
        is_whole = sum(map(len, numbers)) >= expect.digits
        return NormalForm(text, values.pop() if len(values) == 1 else None, "complete" if is_whole else "partial")
    return read_phone_number(text, numbers, expect.region)


def _read_choice(text: str, expect: Expect) -> NormalForm | None:
    words = plain_words(text)
    verbatim = _spaced(words)
    said = _spaced(PLAIN_ANSWERS.get(word, word) if word != "know" else word for word in words)
    forms = {form: each for each in expect.choices for form in _forms(each)}
    found = [form for form in forms if form in said or form == verbatim]
    longest = [form for form in found if not any(form != other and form in other for other in found)]
    if len({forms[form] for form in longest}) != 1:
        return None
    choice, rest = forms[longest[0]], said.replace(longest[0], " ").split()
    is_denied = not NEGATIONS.isdisjoint(rest) and choice not in NEGATIONS
    return None if is_denied else NormalForm(text, choice, "may go on")


@lru_cache(4 * MAX_CHOICES)
def _forms(choice: str) -> tuple[str, str]:
    return _spaced(plain_words(choice)), _spaced(plain_words(with_figures(choice, "en")))


def _spaced(words: Iterable[str]) -> str:
    """With a space at each end too, so that a search finds only whole words."""
    return f" {' '.join(words)} "
