"""`expect_yes_or_no` in a language other than English, where the value is still "yes" or "no"."""

from collections.abc import Sequence

from ringfence.api.actions import Expect
from ringfence.api.language import language_of
from ringfence.api.normal_form import NormalForm
from ringfence.common.words import plain_words
from ringfence.turns.consent import is_clear_yes, yes_and_no

from .answers import read_answer


def choices_in(language: str, expect: Expect) -> Sequence[str]:
    """What the recognizer should listen for."""
    return (list(expect.choices) == ["yes", "no"] and yes_and_no(language)) or expect.choices


def read_answer_in(language: str, expect: Expect, *parts: str, is_typed: bool = False) -> NormalForm | None:
    if language_of(language) != "en" and (choices := choices_in(language, expect)) is not expect.choices:
        text = " ".join(parts)
        if is_clear_yes(text, language):
            return NormalForm(text, "yes", "may go on")
        if plain_words(text)[:1] == plain_words(choices[1]):
            return NormalForm(text, "no", "may go on")
    return read_answer(expect, *parts, is_typed=is_typed)
