import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence_voice.language.english.numbers import DIGITS, HOMOPHONES, NUMBER_WORDS, with_figures
from ringfence_voice.language.sentences import MAX_CHARS, Sentences, sentences_in
from ringfence_voice.language.speakable import speakable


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
    ("written", "spoken"),
    [
        ("## **Total:** `$3.50` 🎉", "Total: 3 dollars and 50 cents"),
        ("- £1, -€0.05 or $2.5 million", "1 pound, minus 5 cents or 2.5 million dollars"),
        ("See [our help](https://a.example/x) _now_.", "See our help now."),
        ("Go to https://www.example.com/help?x=1.", "Go to example dot com slash help."),
        ("Mail a_b@example.com", "Mail a underscore b at example dot com"),
        ("Order #482913, for 12,000 miles in 2027.", "Order number 4 8 2, 9 1 3, for 12,000 miles in 2027."),
        ("Call 415-555-0137.", "Call 4 1 5, 5 5 5, 0 1 3 7."),
        ("Dr. Lee is in.", "Doctor Lee is in."),
        ("👍🏽 ---", ""),
    ],
)
def test_replies_are_made_speakable(written, spoken):
    assert speakable(written, "en") == spoken


def test_speakable_adds_no_english_to_other_languages():
    assert speakable("**Preis:** 3,50 € 🎉", "de") == "Preis: 3,50 €"


def test_sentences_are_not_cut_at_amounts_titles_or_list_numbers():
    text = "Dr. Lee charges $3.50. Ask J. Smith!\n1. Call us. Okay?"
    assert sentences_in(text) == ["Dr. Lee charges $3.50.", "Ask J. Smith!", "1. Call us.", "Okay?"]


def test_only_a_long_first_clause_goes_ahead_alone():
    clause = "I have looked at your account for you,"
    assert sentences_in(f"{clause} and it is fine. {clause} again.") == [clause, "and it is fine.", f"{clause} again."]
    assert sentences_in("Well, yes.") == ["Well, yes."]


@given(st.lists(st.text("ab .!\n,3$D", max_size=200)))
def test_sentences_do_not_depend_on_how_the_stream_was_cut(pieces):
    stream = Sentences()
    sentences = [sentence for piece in pieces for sentence in stream.add(piece)] + stream.finish()
    assert sentences == sentences_in("".join(pieces))
    assert "".join("".join(sentences).split()) == "".join("".join(pieces).split())
    assert all(len(sentence) <= MAX_CHARS for sentence in sentences)


@given(st.text())
def test_any_text_can_be_made_speakable(text):
    assert not set(speakable(text, "en")) & set("*#`[]<>\0")
