"""Spoken numbers become figures that mean the same."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence_voice.language.english.number_words import DIGITS, HOMOPHONES, NUMBER_WORDS, TEENS, TENS
from ringfence_voice.language.english.numbers import with_figures
from support import SCRIPTED, clip


def in_words(number):
    tens, ones = divmod(number, 10)
    if tens < 2:
        return (*DIGITS, *TEENS)[number]
    return f"{TENS[tens - 2]} {DIGITS[ones]}" if ones else TENS[tens - 2]


def dictated(digits):
    return " ".join(DIGITS[int(digit)] for digit in digits)


@pytest.mark.parametrize(
    ("words", "figures"),
    [
        ("refund order one two three four five six", "refund order 123456"),
        ("for one to five five five oh won ate to", "4125550182"),
        ("oh seven nine double two", "07922"),
        ("double five triple zero", "55000"),
        ("six eight three thirty five hundred", "6833500"),
        ("i am twenty-seven", "i am 27"),
        ("send two hundred and fifty dollars", "send 250 dollars"),
        ("a thousand euros", "1000 euros"),
        ("twelve dollars and one cent", "12 dollars and 1 cent"),
        ("born in nineteen eighty four", "born in 1984"),
        ("two twelve ounce cups", "2 12 ounce cups"),
        ("at ten thirty", "at 10 30"),
        ("open from nine to five", "open from 9 to 5"),
        ("a refund for one two three four five six", "a refund for 123456"),
        ("my number is for one two three", "my number is 4123"),
        ("send fifty to one two three four", "send 50 to 1234"),
        ("ship one two three four to my home", "ship 1234 to my home"),
        ("twenty five to thirty", "25 to 30"),
        ("two hundred fifty to three hundred dollars", "250 to 300 dollars"),
        ("send twenty five to one two three four", "send 25 to 1234"),
        ("away for four to five days", "away for 4 to 5 days"),
        ("four one to five to one eighty six", "41252186"),
        ("option two", "option 2"),
        ("one", "1"),
        ("Refund order, 1, 2, 3-456.", "Refund order, 123456."),
        ("Four, one, five. Five five five.", "415555."),
        ("It cost $1,200.50, on the 3rd.", "It cost $1200.50, on the 3rd."),
    ],
)
def test_numbers_become_figures(words, figures):
    assert with_figures(words, "en") == figures


@pytest.mark.parametrize(
    "words", ["i want to pay for two", "which one", "oh i won too", "a double room for two", "i ate"]
)
def test_words_that_only_sound_like_numbers_stay(words):
    assert with_figures(words, "en") == words


def test_english_rules_are_off_for_other_languages():
    assert with_figures("for to ate won", "sv") == "for to ate won"
    assert with_figures("bestellung eins zwei drei vier", "de") == "bestellung 1234"


@given(st.text("0123456789", min_size=2, max_size=20))
def test_any_digit_string_survives(digits):
    assert (
        with_figures("it is " + " ".join(DIGITS[int(d)] for d in digits) + " thanks", "en") == f"it is {digits} thanks"
    )


@given(st.lists(st.sampled_from([*sorted(NUMBER_WORDS), *HOMOPHONES, "double", "cat", "cat", ",", "7"])), st.booleans())
def test_other_words_are_never_lost(words, expecting):
    assert with_figures(" ".join(words), "en", expecting).count("cat") == words.count("cat")


@pytest.mark.parametrize(
    ("words", "figures"),
    [
        ("four one two sixty eight forty one", "4126841"),
        ("one eight hundred five five five zero one three seven", "18005550137"),
        ("four thousand one two three four", "40001234"),
        ("Four, oh, two, double five.", "40255."),
        ("call 415-555-0137 or 555-1000", "call 4155550137 or 5551000"),
        ("4539 1488, 0343 6467", "4539148803436467"),
        ("my pin is twelve thirty four", "my pin is 1234"),
        ("room two fourteen please", "room 214 please"),
        ("call me at four twelve five five five twelve twelve", "call me at 4125551212"),
        ("calling from four one two five five five", "calling from 412555"),
        ("send one two five dollars", "send 125 dollars"),
        ("one twenty eight cedar lane four oh one", "128 cedar lane 401"),
        ("twelve oak lane for oh two", "12 oak lane 402"),
        ("twelve thirty four north main street", "1234 north main street"),
    ],
)
def test_the_groups_of_one_number_close_up(words, figures):
    assert with_figures(words, "en") == figures


@pytest.mark.parametrize(
    ("words", "figures"),
    [
        ("thirty four elm street five sixty eight", "34 elm street 568"),
        ("from nine thirty to ten thirty", "from 9 30 to 10 30"),
        ("from nine thirty two ten thirty", "from 9 30 to 10 30"),
        ("two fifteen to four forty five", "2 15 to 4 45"),
        ("at nine oh five", "at 9 05"),
        ("at nine thirty ten thirty or noon", "at 9 30 10 30 or noon"),
        ("at nine thirty on elm street", "at 9 30 on elm street"),
        ("a table for four seven thirty pm", "a table for 4 7 30 pm"),
        ("a table for two for seven thirty", "a table for two for 7 30"),
        ("at seven fifteen two people", "at 7 15 2 people"),
        ("three five dollar gift cards", "3 5 dollar gift cards"),
        ("twelve one hundred dollar bills", "12 100 dollar bills"),
        ("seats for two three year olds", "seats for 2 3 year olds"),
        ("that is two four door cars", "that is 2 4 door cars"),
        ("order one two three four fifty dollars", "order 1234 50 dollars"),
        ("refund one two three four for fifty dollars", "refund 1234 for 50 dollars"),
        ("from one two three four to five six seven eight", "from 1234 to 5678"),
        ("twenty thirty minutes", "20 30 minutes"),
        ("maybe two three", "maybe 2 3"),
        ("Twenty, five.", "20, 5."),
        ("june twelve nineteen ninety", "june 12 1990"),
        ("June twelve, nineteen ninety.", "June 12, 1990."),
        ("june nineteen ninety", "june 1990"),
        ("may twenty two thousand five", "may 20 2005"),
        ("the third of may nineteen oh five", "the 3rd of may 1905"),
        ("june twelve nine thirty", "june 12 9 30"),
        ("born three fourteen nineteen eighty five five five five zero one three seven", "born 3 14 1985 5550137"),
        ("March 14th, 1990, 415-555-0137", "March 14th, 1990, 4155550137"),
        ("1990-03-14 415 555 0137", "1990-03-14 4155550137"),
        ("four eight two then nine one three", "482 then 913"),
    ],
)
def test_two_numbers_stay_two(words, figures):
    assert with_figures(words, "en") == figures


@pytest.mark.parametrize(
    "text", ["in 2-3 days", "9-5", "100-200", "1990-1995", "9:30-10:30", "3 $5 cards", "6/12 1990"]
)
def test_ranges_and_prices_in_figures_stay(text):
    assert with_figures(text, "en") == text


@given(st.integers(1, 31), st.integers(1930, 2030), st.from_regex(r"[2-9][0-9]{9}", fullmatch=True))
def test_a_birth_date_and_a_phone_number_are_both_whole(day, year, phone):
    century, rest = divmod(year, 100)
    said = (
        f"two thousand {in_words(rest) if rest else ''}"
        if 2000 <= year < 2010
        else f"{in_words(century)} {in_words(rest)}"
    )
    assert with_figures(f"march {in_words(day)} {said} {dictated(phone)}", "en") == f"march {day} {year} {phone}"


@given(st.integers(2, 19), st.integers(2, 99), st.sampled_from(["dollar cards", "minute calls", "year olds"]))
def test_a_count_and_a_size_are_never_merged(count, size, things):
    figures = with_figures(f"i need {in_words(count)} {in_words(size)} {things}", "en")
    assert re.findall(r"\d+", figures) == [str(count), str(size)]


@pytest.mark.parametrize(("name", "transcript"), [("address", "34 elm street 568"), ("two_groups", "482 then 913")])
def test_vosk_adds_no_digit(dial, name, transcript):
    assert dial(SCRIPTED, phone=True).play(clip(name)).transcript == transcript
