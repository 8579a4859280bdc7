"""Spanish, French, German and Portuguese number words, as a recognizer gives them and as a caller types them."""

import random
import re

import pytest
from unicode_rbnf import RbnfEngine

from ringfence import Input
from ringfence.guards import redact_card_numbers, redact_ssn
from ringfence.guards.cards import passes_luhn
from ringfence_voice.language.english.numbers import with_figures

LEADS = {
    "es": ("mi tarjeta es", "mi seguro social es"),
    "fr": ("ma carte est le", "mon numéro de sécurité sociale est le"),
    "de": ("meine karte ist", "meine sozialversicherungsnummer ist"),
    "pt": ("meu cartão é", "meu seguro social é"),
}


def in_words(digits, size, speller):
    groups = [digits[at : at + size] for at in range(0, len(digits), size)]
    values = [value for group in groups for value in re.findall("0|[1-9][0-9]*", group)]
    return ", ".join(speller.format_number(int(each), ruleset_names=["spellout-numbering"]).text for each in values)


@pytest.mark.parametrize("language", LEADS)
def test_a_card_or_ssn_in_words_is_hidden_whole(language):
    choose, speller = random.Random(language), RbnfEngine.for_language(language)
    cards = [each for _ in range(100) if passes_luhn(each := "4" + "".join(choose.choices("0123456789", k=15)))]
    ssns = ["".join(choose.choices("0123456789", k=9)) for _ in range(8)]
    for guard, lead, numbers in zip(
        (redact_card_numbers("X"), redact_ssn("X")), LEADS[language], (cards, ssns), strict=True
    ):
        for digits in numbers:
            for size in (1, 2, 3, 4):
                typed = f"{lead} {in_words(digits, size, speller)}"
                assert guard.execute.redact([typed], Input("typed"))[0] == [f"{lead} X"]
                if size < 3:  # with no commas, "three hundred, two" is another number
                    heard = with_figures(typed.replace(",", ""), language)
                    assert guard.execute.redact([heard], Input("spoken"))[0] == [f"{lead} X"]


@pytest.mark.parametrize(
    "text",
    [
        "quiero dos pizzas y tres refrescos para las ocho",
        "nací el 14 de marzo de 1985 y mi teléfono es 415 555 0137",
        "mon téléphone est le zéro six douze trente-quatre cinquante-six soixante-dix-huit",
        "um, once I had 11 cents, um, um, 4539 of them",
    ],
)
def test_other_numbers_are_left_alone(text):
    for guard in (redact_card_numbers(), redact_ssn()):
        assert guard.execute.redact([text], Input("typed"))[0] == [text]


@pytest.mark.parametrize(
    ("language", "words", "text"),
    [
        ("es", "dos", "2"),
        ("es", "quiero una pizza", "quiero una pizza"),
        ("es", "cuatro ocho dos nueve uno tres", "482913"),
        ("es", "veintiún euros", "21 euros"),
        ("fr", "quarante huit vingt neuf treize", "482913"),
        ("de", "zwo", "2"),
        ("pt", "zero meia quatro meia um", "06461"),
        ("pt", "são duas e meia", "são duas e meia"),
    ],
)
def test_spoken_numbers_become_figures(language, words, text):
    assert with_figures(words, language) == text
