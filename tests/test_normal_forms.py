"""Expected answers as they are written, and their values."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence_voice import Expect
from ringfence_voice.language.answers import likeliest_first, read_answer, value_of, written

DATE, SPELLING, EMAIL, PHONE = (Expect(kind=kind) for kind in ("date", "spelling", "email", "phone_number"))
YES_OR_NO = Expect(choices=["yes", "no"])
KINDS = [DATE, SPELLING, EMAIL, PHONE, Expect(4), YES_OR_NO]


def heard(words, expect):
    text = written(words, "en", expect)
    answer = read_answer(expect, text)
    return (answer.text, answer.value) if answer else (text, None)


@pytest.mark.parametrize(
    ("words", "text", "value"),
    [
        ("march fourteenth nineteen sixty five", "march 14th 1965", "1965-03-14"),
        ("june twelve nineteen ninety", "june 12 1990", "1990-06-12"),
        ("three fourteen sixty five", "3/14/65", "1965-03-14"),
        ("it's the twenty first of may two thousand and one thanks", "it's the 21st may 2001 thanks", "2001-05-21"),
        ("june twenty two thousand five", "june 20 2005", "2005-06-20"),
        ("nov twenty one nineteen oh five", "november 21 1905", "1905-11-21"),
        ("oh three fourteen nineteen sixty to", "03/14/1962", "1962-03-14"),
        ("june second twenty twenty one", "june 2nd 2021", "2021-06-02"),
        ("twenty five twelve one nine eight four", "25/12/1984", "1984-12-25"),
        ("June 12th, 1990.", "June 12th, 1990.", "1990-06-12"),
        ("1990-06-12", "1990-06-12", "1990-06-12"),
        ("12251984", "12/25/1984", "1984-12-25"),
        ("five five nineteen eighty", "5/5/1980", "1980-05-05"),
        ("one two two thousand three", "1/2/2003", None),
        ("01/02/2003", "01/02/2003", None),
        ("june nineteen ninety", "june 1990", None),
        ("february thirtieth nineteen ninety", "february 30th 1990", None),
        ("june twelve nineteen ninety no june thirteen nineteen ninety", "june 12 1990 no june 13 1990", None),
    ],
)
def test_dates(words, text, value):
    assert heard(words, DATE) == (text, value)


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)), st.booleans())
def test_a_date_in_numbers_is_read_in_the_stated_order_and_is_otherwise_never_guessed(day, day_first):
    text = day.strftime("%d/%m/%Y" if day_first else "%m/%d/%Y")
    assert value_of(text, Expect(kind="date", day_first=day_first)) == day.isoformat()
    assert value_of(text, DATE) == (day.isoformat() if day.day > 12 or day.day == day.month else None)


@pytest.mark.parametrize(
    ("words", "text", "value"),
    [
        ("s m i t h", "SMITH", "SMITH"),
        ("see a double l a", "CALLA", "CALLA"),
        ("be as in boy o for orange d as in boy", "BOB", "BOB"),
        ("sierra mike india tango hotel", "SMITH", "SMITH"),
        ("it's Mike, M-I-K-E.", "it's Mike, MIKE.", "MIKE"),
        ("first name a n n last name l i", "first name ANN last name LI", "ANN LI"),
        ("john smith j o h n s m i t h", "john smith JOHN SMITH", "JOHN SMITH"),
        ("N-o-r-a-h c-h-o", "NORAH CHO", "NORAH CHO"),
        ("j o space o apostrophe n e i l", "JO O'NEIL", "JO O'NEIL"),
        ("double you e b b are you there", "WEBB are you there", "WEBB"),
        ("k x four two q", "KX42Q", "KX42Q"),
        ("x-ray yankee", "XY", "XY"),
        ("b", "B", "B"),
        ("b four oh oh two", "B4002", "B4002"),
        ("the for david a for apple and for nancy", "DAN", "DAN"),
    ],
)
def test_spellings(words, text, value):
    assert heard(words, SPELLING) == (text, value)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("john dot smith at g mail dot com", "john.smith@gmail.com"),
        ("it's j d o e forty two at yahoo dot com thanks", "it's jdoe42@yahoo.com thanks"),
        ("my email is mike underscore lee at example dot co dot u k", "my email is mike_lee@example.co.uk"),
        ("you can reach me at a as in apple dash b at example dot org", "you can reach me at a-b@example.org"),
        ("John.Smith at gmail.com.", "john.smith@gmail.com."),
        ("J-D-O-E@example.com", "jdoe@example.com"),
        ("use j.r-x+1@example.com please", "use j.r-x+1@example.com please"),
        ("a-b@example.com", "a-b@example.com"),
    ],
)
def test_email_addresses(words, text):
    assert heard(words, EMAIL) == (text, next(word for word in text.split() if "@" in word).rstrip("."))


@pytest.mark.parametrize(
    ("words", "expect", "value"),
    [
        ("it's four one five five five five oh one three seven", PHONE, "+14155550137"),
        ("(415) 555-0137", PHONE, "+14155550137"),
        ("one eight hundred five five five zero one three seven", PHONE, "+18005550137"),
        ("plus four four two zero seven nine four six zero zero one eight", PHONE, "+442079460018"),
        ("020 7946 0018", Expect(kind="phone_number", region="GB"), "+442079460018"),
        ("five five five zero one three seven", PHONE, None),
        ("four eight then two nine", Expect(4), "4829"),
        ("four eight or two nine", Expect(4), None),
        ("four eight two", Expect(4), None),
        ("yeah that's right", YES_OR_NO, "yes"),
        ("no i don't", YES_OR_NO, "no"),
        ("i don't know", YES_OR_NO, None),
        ("yes and no", YES_OR_NO, None),
        ("new york please", Expect(choices=["york", "new york"]), "new york"),
        ("option two", Expect(choices=["option one", "option two"]), "option two"),
        ("not sales", Expect(choices=["sales", "billing"]), None),
    ],
)
def test_numbers_and_choices(words, expect, value):
    assert heard(words, expect)[1] == value


@pytest.mark.parametrize("expect", KINDS)
@pytest.mark.parametrize(
    "words",
    [
        "i'd like an agent",
        "oh i see",
        "why are you asking",
        "may i speak to victor",
        "i want a t shirt",
        "i am at a hotel",
    ],
)
def test_other_speech_is_left_alone(words, expect):
    assert heard(words, expect) == (words, None)


@pytest.mark.parametrize(
    ("expect", "parts", "text", "value"),
    [
        (DATE, ("june 12", "1990"), "june 12 1990", "1990-06-12"),
        (DATE, ("june 12 1960", "5"), "june 12 1965", "1965-06-12"),
        (SPELLING, ("SMI", "TH"), "SMITH", "SMITH"),
        (EMAIL, ("ann@example.co", "dot u k"), "ann@example.co.uk", "ann@example.co.uk"),
        (PHONE, ("415", "5550137"), "4155550137", "+14155550137"),
    ],
)
def test_the_parts_of_a_turn_are_read_as_one(expect, parts, text, value):
    answer = read_answer(expect, *parts)
    assert (answer.text, answer.value) == (text, value)


def test_the_expected_length_chooses_among_readings_but_makes_no_number_of_words():
    assert likeliest_first(["482", "48", "4829", "4821"], Expect(4)) == ["4829", "482", "48", "4821"]
    assert likeliest_first(["an agent", "4829"], Expect(4)) == ["an agent", "4829"]


WORDS = "a i b oh to double as in for dot at june the first twenty 19 1990 mike space dash um plus - . @ ² ٣ é".split()


@given(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join) | st.text(), st.sampled_from(KINDS))
def test_any_text_can_be_read_and_keeps_its_value_when_it_is_read_again(words, expect):
    text, value = heard(words, expect)
    assert value is None or value_of(text, expect) is not None
